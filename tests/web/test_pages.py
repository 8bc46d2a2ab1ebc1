"""Page content that needs no browser."""

import pytest
from sqlalchemy import update

from limner.store.tables import plugins
from tests.support.limner import STAFF_HEADERS


@pytest.mark.parametrize("path", ["/", "/trends", "/review", "/pictures/{picture}", "/jobs/{job}"])
def test_page_shows_plugin_title(limner, scans, path):
    job = limner.enrich_sources(scans)
    client = limner.create_client()
    with client.application.extensions["limner"].database.write() as connection:
        connection.execute(update(plugins).filter_by(name="colour").values(title="Dominant hue"))
    picture_id = client.get("/api/v1/search", headers=STAFF_HEADERS).json["hits"][0]["id"]
    url = path.format(picture=picture_id, job=job.id)

    response = client.get(url, query_string={"of": "colour:red"}, headers=STAFF_HEADERS)

    assert "Dominant hue" in response.text


def test_caption_queue_rejects_plugin_that_is_not_a_captioner(limner, scans):
    limner.enrich_sources(scans)

    response = limner.create_client().get("/review/captions?plugin=colour", headers=STAFF_HEADERS)

    assert response.status_code == 404
