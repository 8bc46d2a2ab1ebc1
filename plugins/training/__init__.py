"""Trains the weights that ship with the built-in plugins. Not part of the distribution."""
