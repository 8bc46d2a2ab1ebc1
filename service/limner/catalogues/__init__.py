"""Reads catalogues: their column mapping, their rows, and the files that the rows name."""
