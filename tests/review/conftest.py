import pytest

from tests.support.api_client import ApiClient


@pytest.fixture
def api(limner):
    return ApiClient(limner)


@pytest.fixture
def picture_ids(limner, iiif_server):
    """Enrich a public book, and return the IDs of its red, green and blue picture."""
    limner.enrich_sources(iiif_server.add_book(), public=True)
    return [picture.id for picture in limner.list_pictures()]
