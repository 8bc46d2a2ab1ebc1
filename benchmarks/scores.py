"""Classification metrics, bootstrap intervals and result formatting for the quality benchmarks."""

import numpy as np

BOOTSTRAP_SAMPLE_COUNT = 1000


def print_result(label, value):
    """Print one indented result line, with the values aligned in a column."""
    print(f"  {label:68} {value}")


def format_with_interval(metric, items):
    """Format `metric(items)` with its 95% bootstrap interval and the number of items."""
    random = np.random.default_rng(0)
    samples = random.integers(len(items), size=(BOOTSTRAP_SAMPLE_COUNT, len(items)))
    values = [metric([items[index] for index in sample]) for sample in samples]
    lower, upper = np.nanquantile(values, [0.025, 0.975])
    return f"{metric(items):.3f} ({lower:.2f} to {upper:.2f}, n={len(items)})"


def compute_proportion(flags):
    """Return the fraction of `flags` that are true."""
    return sum(flags) / len(flags)


def compute_macro_f1(pairs):
    """Return the mean F1 over the true labels of (true label, predicted label) pairs.

    A predicted label that is not among the true labels counts only as a false negative.
    """
    f1_scores = []
    for label in {expected for expected, _ in pairs}:
        correct_count = sum(expected == predicted == label for expected, predicted in pairs)
        expected_count = sum(expected == label for expected, _ in pairs)
        predicted_count = sum(predicted == label for _, predicted in pairs)
        f1_scores.append(2 * correct_count / (expected_count + predicted_count))
    return float(np.mean(f1_scores))


def compute_precision(pairs):
    """Return the precision of (true label, published labels) pairs, or NaN if none is published."""
    published_count = sum(len(labels) for _, labels in pairs)
    if not published_count:
        return np.nan
    return sum(expected in labels for expected, labels in pairs) / published_count
