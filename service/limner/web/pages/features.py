"""Reports which optional features have data, so that pages can offer or explain them."""

from limner.web.context import get_application


def has_image_vectors() -> bool:
    """Return whether an image encoder has run, which search by similarity requires."""
    return get_application().search.get_space() is not None


def has_motif_index() -> bool:
    """Return whether a motif matcher has run."""
    return get_application().search.motifs.has_run()
