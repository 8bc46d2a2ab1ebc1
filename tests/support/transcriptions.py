"""Builds pages with and without text, and reads back their transcriptions."""

from limner.store.visibility import Audience
from tests.support.iiif_server import create_image
from tests.support.pages import build_alto

ALTO_PATH = "/alto.xml"
ALTO = build_alto(lines=[((100, 100, 300, 30), "printed station")])


def add_page(iiif_server, alto_response=None, alto_server=None):
    """Serve a manifest of one red page, which links ALTO if `alto_response` is given."""
    canvas = iiif_server.add_canvas("page", create_image("red"))
    if alto_response is not None:
        url = (alto_server or iiif_server).add_file(ALTO_PATH, alto_response)
        canvas["seeAlso"] = [{"id": url, "format": "application/alto+xml"}]
    return iiif_server.add_manifest("book", [canvas])


def list_texts(limner, audience=Audience.VISITOR):
    """List the plugin and the value of each text that `audience` sees, pages before regions."""
    pictures = sorted(limner.list_pictures(audience), key=lambda item: item.region is not None)
    return [(text.plugin, text.value) for picture in pictures for text in picture.texts]


def list_plugin_texts(limner, plugin_name, audience=Audience.VISITOR):
    return [value for name, value in list_texts(limner, audience) if name == plugin_name]


def get_page_id(limner):
    """Return the ID of the first whole image."""
    return next(picture.id for picture in limner.list_pictures() if not picture.region)
