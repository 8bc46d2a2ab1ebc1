"""Trains, evaluates and versions classifiers. `train.train_model` is the entry point."""
