"""Downloading, decoding and caching images."""
