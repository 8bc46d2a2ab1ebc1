"""The embedded vector, full-text and column indexes."""
