"""Benchmarks. Run each as `python -m benchmarks.NAME --help`. The results are in docs/."""
