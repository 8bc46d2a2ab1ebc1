"""Compares Limner's training with a baseline: a ResNet-50 with only its last layer retrained.

The data directory contains these data sets. Paths in a CSV file are relative to that file.

    medium/labels.csv      file, label; more than 25 pictures per label
    scenes/labels.csv      file, label; more than 15 pictures per label
    categories/labels.csv  file, label; used only with --finetune

File names are hexadecimal hashes. The head's hyperparameters were tuned on `categories` and on the
names that start with 0 to 7, so only the other files are scored.
"""

import argparse
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import timm
import torch
from PIL import Image
from sklearn.linear_model import LogisticRegression

from benchmarks.quality import EnrichedStore, read_labels, select_held_out
from benchmarks.scores import print_result
from limner.operations.models import evaluate_model, train_model
from limner.sdk.vocabulary_files import parse_label_list
from limner.training.config import ExampleSource, FineTuningConfig, TrainingConfig
from limner.training.label_files import LabelRow, read_label_rows

EXAMPLES_PER_LABEL = {"medium": (5, 15, 25), "scenes": (5, 15)}
FINE_TUNING_DATASETS = ("medium", "scenes", "categories")
TRIAL_COUNT = 10


def extract_resnet_features(files):
    """Return the pooled ResNet-50 features of each file."""
    model = timm.create_model("resnet50.a1_in1k", pretrained=True, num_classes=0).eval()
    transform = timm.data.create_transform(**timm.data.resolve_data_config({}, model=model))
    features_by_file = {}
    with torch.inference_mode():
        for file in files:
            pixels = transform(Image.open(file).convert("RGB"))
            features_by_file[file] = model(pixels[None])[0].numpy()
    return features_by_file


def build_label_rows(labels_by_file, files):
    """Return a LabelRow for each of `files`."""
    return [LabelRow(file.name, str(file), [labels_by_file[file]]) for file in files]


def sample_split(labels_by_file, examples_per_label, seed):
    """Return random training files, and as test files the held-out files not among them."""
    random = np.random.default_rng(seed)
    training_files = []
    for label in sorted(set(labels_by_file.values())):
        candidates = [file for file in labels_by_file if labels_by_file[file] == label]
        training_files.extend(random.choice(candidates, examples_per_label, replace=False))
    test_files = [file for file in select_held_out(labels_by_file) if file not in training_files]
    return training_files, test_files


def measure_limner_accuracy(application, labels_by_file, training_files, test_files):
    """Train a head on `training_files`, and return its accuracy on `test_files`."""
    config = TrainingConfig("few-shot")
    source = ExampleSource(build_label_rows(labels_by_file, training_files))
    train_model(application, config, source)
    test_rows = build_label_rows(labels_by_file, test_files)
    return evaluate_model(application, config.name, test_rows).accuracy


def measure_baseline_accuracy(features_by_file, labels_by_file, training_files, test_files):
    """Fit a logistic regression on `training_files`, and return its accuracy on `test_files`."""
    classifier = LogisticRegression(max_iter=1000).fit(
        [features_by_file[file] for file in training_files],
        [labels_by_file[file] for file in training_files],
    )
    return classifier.score(
        [features_by_file[file] for file in test_files],
        [labels_by_file[file] for file in test_files],
    )


def report_few_shot(application, labels_by_file, example_counts):
    """Print both methods' mean error rate and its standard error, for each number of examples."""
    features_by_file = extract_resnet_features(labels_by_file)
    for example_count in example_counts:
        error_rates = []
        for seed in range(TRIAL_COUNT):
            split = sample_split(labels_by_file, example_count, seed)
            limner_accuracy = measure_limner_accuracy(application, labels_by_file, *split)
            baseline_accuracy = measure_baseline_accuracy(features_by_file, labels_by_file, *split)
            error_rates.append((1 - limner_accuracy, 1 - baseline_accuracy))
        limner_mean, baseline_mean = np.mean(error_rates, axis=0)
        standard_errors = np.std(error_rates, axis=0, ddof=1) / TRIAL_COUNT**0.5
        print_result(
            f"error rate with {example_count} examples per label: Limner, ResNet-50, ratio",
            f"{limner_mean:.3f} ±{standard_errors[0]:.3f}  "
            f"{baseline_mean:.3f} ±{standard_errors[1]:.3f}  {limner_mean / baseline_mean:.3f}",
        )


def report_zero_shot(application, labels_by_file):
    """Print the macro F1 of a classifier that is built from the label names alone."""
    vocabulary = parse_label_list(sorted(set(labels_by_file.values()))).vocabulary
    config = TrainingConfig("zero-shot", vocabulary)
    train_model(application, config, ExampleSource())
    test_rows = build_label_rows(labels_by_file, select_held_out(labels_by_file))
    evaluation = evaluate_model(application, config.name, test_rows)
    print_result("zero-shot macro F1", f"{evaluation.macro_f1:.3f} {evaluation.macro_f1_interval}")


def report_cross_validation(application, dataset_directory):
    """Print the cross-validated results of training on the whole data set."""
    source = ExampleSource(read_label_rows(dataset_directory / "labels.csv"))
    evaluation = train_model(application, TrainingConfig("all-examples"), source).evaluation
    print_result(
        f"cross-validation, grouped by {evaluation.kept_together}: accuracy, calibration error",
        f"{evaluation.accuracy:.3f} {evaluation.calibration_error:.3f}",
    )


def report_fine_tuning(application, labels_by_file, backbone):
    """Train on the tuning files, with and without fine-tuning, and score the held-out files."""
    test_files = select_held_out(labels_by_file)
    training_files = [file for file in labels_by_file if file not in test_files]
    source = ExampleSource(build_label_rows(labels_by_file, training_files))
    test_rows = build_label_rows(labels_by_file, test_files)
    defaults = FineTuningConfig(backbone)
    variants = {"fine-tuned": defaults, "last layer only": replace(defaults, epochs=0)}
    for variant_name, fine_tuning in variants.items():
        config = TrainingConfig("fine-tuned", min_examples=5, fine_tuning=fine_tuning)
        train_model(application, config, source)
        evaluation = evaluate_model(application, config.name, test_rows)
        print_result(
            f"{backbone}, {variant_name}: accuracy",
            f"{evaluation.accuracy:.3f} {evaluation.accuracy_interval}",
        )


def main():
    """Enrich each data set into its own store, and measure training on it."""
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path, help="the data directory")
    parser.add_argument("--finetune", metavar="BACKBONE", help="measure fine-tuning instead")
    options = parser.parse_args()
    dataset_names = FINE_TUNING_DATASETS if options.finetune else tuple(EXAMPLES_PER_LABEL)
    for name in dataset_names:
        print(name, flush=True)
        dataset_directory = options.data / name
        labels_by_file = read_labels(dataset_directory)
        with tempfile.TemporaryDirectory() as scratch_directory:
            application = EnrichedStore(list(labels_by_file), scratch_directory).application
            if options.finetune:
                report_fine_tuning(application, labels_by_file, options.finetune)
            else:
                report_zero_shot(application, labels_by_file)
                report_few_shot(application, labels_by_file, EXAMPLES_PER_LABEL[name])
                report_cross_validation(application, dataset_directory)


if __name__ == "__main__":
    main()
