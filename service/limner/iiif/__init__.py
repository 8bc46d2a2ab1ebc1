"""Parses IIIF documents and builds Image API requests. This package performs no I/O."""
