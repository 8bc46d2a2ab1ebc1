"""Recognizes images and manifests at new addresses, so that decisions follow them."""
