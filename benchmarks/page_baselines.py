"""Baselines for print-shop attribution, from van de Pol, Prokic and Mol (2025).

These are the paper's two approaches before multiple-instance learning. One classifies the whole
page, and the other four random cut-outs that overlap by at most 30%. Each is a ResNet-18 with its
last layer retrained; the paper trains all layers, on a thousand times as many pages.

The pages are passed in as label rows. `benchmarks.attribution` describes their data directory.
"""

from itertools import cycle, islice

import numpy as np
import timm
import torch
from PIL import Image
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold

_INPUT_SIZE = (224, 224)
_PIXEL_MEAN = 0.45
_PIXEL_STD = 0.225
_CUTOUT_SIDE_PIXELS = 448
_CUTOUT_COUNT = 4
_CUTOUT_ATTEMPT_COUNT = 500
_MAX_CUTOUT_OVERLAP = 0.3
_FOLD_COUNT = 10
_PANELS_PER_ROW = 4
_PANEL_SIZE = (300, 420)
_HEATMAP_COLOR = (230, 97, 1)
_MAX_HEATMAP_ALPHA = 190


def select_whole_page(page_size, _seed):
    """Return one crop box that covers the page."""
    return [(0, 0, *page_size)]


def sample_cutouts(page_size, seed):
    """Return four random square crop boxes. Boxes repeat if the page has no room for four."""
    side = _CUTOUT_SIDE_PIXELS
    random = np.random.default_rng(seed)
    corner_limits = np.subtract(page_size, side).clip(1)
    corners = []
    for candidate in random.integers(0, corner_limits, (_CUTOUT_ATTEMPT_COUNT, 2)):
        overlaps = ((side - abs(candidate - corner)).clip(0).prod() for corner in corners)
        if all(overlap <= _MAX_CUTOUT_OVERLAP * side**2 for overlap in overlaps):
            corners.append(candidate)
    return [(x, y, x + side, y + side) for x, y in islice(cycle(corners), _CUTOUT_COUNT)]


CROP_SELECTORS = {"whole-page": select_whole_page, "cut-out": sample_cutouts}


class CropClassifier:
    """A logistic regression on ResNet-18 features of crops. Pages are indices into `rows`."""

    def __init__(self, rows, select_crops):
        self.labels = np.array([row.labels[0] for row in rows])
        self._files = [row.picture_name for row in rows]
        self._crop_boxes = [
            select_crops(Image.open(file).size, seed) for seed, file in enumerate(self._files)
        ]
        self._network = timm.create_model("resnet18.a1_in1k", pretrained=True, num_classes=0).eval()
        self._features = np.stack(
            [self._compute_feature_maps(index).mean(axis=(2, 3)) for index in range(len(rows))]
        )
        self._last_layer = LogisticRegression(max_iter=2000)

    def evaluate_split(self, training_indices, test_indices):
        """Refit on the training pages, and return whether each test page is predicted correctly."""
        training_features = self._features[training_indices]
        crop_labels = self.labels[training_indices].repeat(training_features.shape[1])
        self._last_layer.fit(np.concatenate(training_features), crop_labels)
        predicted = self._last_layer.predict(self._features[test_indices].mean(axis=1))
        return predicted == self.labels[test_indices]

    def cross_validate(self, splits):
        """Return the accuracy over the test pages of all `splits`."""
        return np.concatenate([self.evaluate_split(*split) for split in splits]).mean()

    def render_grad_cam(self, page_index):
        """Overlay a page with the Grad-CAM heatmap of the most recent fit's prediction."""
        # With mean pooling and a linear layer, the gradients are that layer's weights.
        weights = self._last_layer.coef_
        if len(weights) == 1:
            # A binary classifier stores only the weights of the second class.
            weights = np.r_[-weights, weights]
        page_features = self._features[page_index].mean(axis=0)
        class_index = self._last_layer.predict_proba(page_features[None]).argmax()
        feature_maps = self._compute_feature_maps(page_index)
        heatmaps = np.einsum("c,nchw->nhw", weights[class_index], feature_maps).clip(0)
        heatmaps /= heatmaps.max()
        page = Image.open(self._files[page_index]).convert("L").convert("RGB")
        for box, heatmap in zip(self._crop_boxes[page_index], heatmaps, strict=True):
            left, top, right, bottom = box
            mask = Image.fromarray((_MAX_HEATMAP_ALPHA * heatmap**2).astype(np.uint8))
            page.paste(_HEATMAP_COLOR, box, mask.resize((right - left, bottom - top)))
        return page.resize(_PANEL_SIZE, Image.Resampling.LANCZOS)

    def _compute_feature_maps(self, page_index):
        page = Image.open(self._files[page_index]).convert("RGB")
        crops = [
            page.crop(box).resize(_INPUT_SIZE, Image.Resampling.BILINEAR)
            for box in self._crop_boxes[page_index]
        ]
        pixels = torch.tensor(np.stack(crops)).permute(0, 3, 1, 2) / 255
        with torch.inference_mode():
            return self._network.forward_features((pixels - _PIXEL_MEAN) / _PIXEL_STD).numpy()


def cross_validate_baselines(rows, grad_cam_file):
    """Return each baseline's accuracy with books held out and with pages held out.

    Also writes Grad-CAM heatmaps of some test pages to `grad_cam_file`.
    """
    books = [row.book for row in rows]
    accuracies = {}
    panel_rows = []
    for name, select_crops in CROP_SELECTORS.items():
        classifier = CropClassifier(rows, select_crops)
        page_folds = StratifiedKFold(_FOLD_COUNT, shuffle=True, random_state=0)
        page_accuracy = classifier.cross_validate(page_folds.split(books, classifier.labels))
        book_splits = list(StratifiedGroupKFold(_FOLD_COUNT).split(books, classifier.labels, books))
        book_accuracy = classifier.cross_validate(book_splits)
        accuracies[name] = (book_accuracy, page_accuracy)
        # The classifier was last fitted on the final split, so it has not seen these books.
        _, test_indices = book_splits[-1]
        panel_rows.append(_render_panel_row(classifier, test_indices))
    _save_panel_grid(panel_rows, grad_cam_file)
    return accuracies


def evaluate_baselines(training_rows, test_rows, grad_cam_file):
    """Return each baseline's accuracy on `test_rows`, and write heatmaps to `grad_cam_file`."""
    rows = [*training_rows, *test_rows]
    training_indices, test_indices = np.split(np.arange(len(rows)), [len(training_rows)])
    accuracies = {}
    panel_rows = []
    for name, select_crops in CROP_SELECTORS.items():
        classifier = CropClassifier(rows, select_crops)
        accuracies[name] = classifier.evaluate_split(training_indices, test_indices).mean()
        panel_rows.append(_render_panel_row(classifier, test_indices))
    _save_panel_grid(panel_rows, grad_cam_file)
    return accuracies


def _render_panel_row(classifier, page_indices):
    """Render the heatmaps of evenly spaced pages among `page_indices`."""
    positions = np.linspace(0, len(page_indices) - 1, _PANELS_PER_ROW).astype(int)
    return [classifier.render_grad_cam(index) for index in page_indices[positions]]


def _save_panel_grid(panel_rows, output_file):
    width, height = _PANEL_SIZE
    grid = Image.new("RGB", (_PANELS_PER_ROW * width, len(panel_rows) * height), "white")
    for row_index, panels in enumerate(panel_rows):
        for column_index, panel in enumerate(panels):
            grid.paste(panel, (column_index * width, row_index * height))
    grid.save(output_file, quality=75)
