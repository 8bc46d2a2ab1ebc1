"""Baselines for motif search: a bag of visual words, and exhaustive keypoint matching.

Both take a mapping from each page to its `extract_root_sift` features, and read no files.
"""

import cv2
import numpy as np
from sklearn.cluster import MiniBatchKMeans

_MAX_KEYPOINT_COUNT = 4000
_MAX_DISTANCE_RATIO = 0.85
_MIN_MATCH_COUNT = 4
_RANSAC_TOLERANCE_PIXELS = 5
_CODEBOOK_SAMPLE_STRIDE = 8


def extract_root_sift(image):
    """Return the keypoint coordinates and the RootSIFT descriptors of `image`."""
    sift = cv2.SIFT.create(nfeatures=_MAX_KEYPOINT_COUNT)
    keypoints, histograms = sift.detectAndCompute(np.asarray(image.convert("L")), None)
    descriptors = np.sqrt(histograms / histograms.sum(axis=1, keepdims=True))
    return cv2.KeyPoint.convert(keypoints), descriptors


class ExhaustiveMatcher:
    """Applies Lowe's ratio test and RANSAC to every page."""

    def __init__(self, features_by_page):
        self._features_by_page = features_by_page

    def score_pages(self, image):
        """Return the number of RANSAC inliers between `image` and each page."""
        query_features = extract_root_sift(image)
        return {
            page: _count_inliers(*query_features, *page_features)
            for page, page_features in self._features_by_page.items()
        }


def _count_inliers(query_points, query_descriptors, page_points, page_descriptors):
    similarities = query_descriptors @ page_descriptors.T
    query_indices = np.arange(len(query_points))
    nearest_indices = similarities.argmax(axis=1)
    best_similarities = similarities[query_indices, nearest_indices]
    similarities[query_indices, nearest_indices] = -1
    second_similarities = similarities.max(axis=1)
    # For unit vectors, the squared distance is proportional to 1 - similarity.
    matched_indices = np.flatnonzero(
        1 - best_similarities < _MAX_DISTANCE_RATIO**2 * (1 - second_similarities)
    )
    # Use each page keypoint once: many matches to one point would fit a transform of scale 0.
    _, first_occurrences = np.unique(nearest_indices[matched_indices], return_index=True)
    matched_indices = matched_indices[first_occurrences]
    if len(matched_indices) < _MIN_MATCH_COUNT:
        return 0
    _, inlier_mask = cv2.estimateAffinePartial2D(
        query_points[matched_indices],
        page_points[nearest_indices[matched_indices]],
        ransacReprojThreshold=_RANSAC_TOLERANCE_PIXELS,
    )
    return int(inlier_mask.sum())


class BagOfWordsMatcher:
    """Compares TF-IDF histograms of visual words, without geometric verification."""

    def __init__(self, features_by_page, word_count=1024):
        self._pages = list(features_by_page)
        page_descriptors = [descriptors for _, descriptors in features_by_page.values()]
        sample = np.concatenate(
            [descriptors[::_CODEBOOK_SAMPLE_STRIDE] for descriptors in page_descriptors]
        )
        self._codebook = MiniBatchKMeans(word_count, batch_size=4096, random_state=0).fit(sample)
        histograms = np.stack([self._count_words(descriptors) for descriptors in page_descriptors])
        document_frequencies = (histograms > 0).sum(axis=0)
        self._idf = np.log((1 + len(histograms)) / (1 + document_frequencies)) + 1
        tf_idf = histograms * self._idf
        self._page_vectors = tf_idf / np.linalg.norm(tf_idf, axis=1, keepdims=True)

    def score_pages(self, image):
        """Return the TF-IDF similarity between `image` and each page."""
        _, descriptors = extract_root_sift(image)
        query_vector = self._count_words(descriptors) * self._idf
        return dict(zip(self._pages, self._page_vectors @ query_vector, strict=True))

    def _count_words(self, descriptors):
        words = self._codebook.predict(descriptors)
        return np.bincount(words, minlength=self._codebook.n_clusters)
