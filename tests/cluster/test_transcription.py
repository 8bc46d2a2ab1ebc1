"""A transcriber and the plugins that read its text, on different workers."""

import pytest

from tests.support.iiif_server import create_image
from tests.support.limner import get_nonzero_counts
from tests.support.transcriptions import ALTO, ALTO_PATH, list_plugin_texts

pytestmark = pytest.mark.services


def test_layout_plugin_waits_for_the_worker_with_the_transcriber(
    cluster, jobs, iiif_server, tmp_path
):
    cluster.update_settings(
        cache_url=tmp_path / "cache", plugins__handwriting__failing_colour="yellow"
    )
    canvases = [
        iiif_server.add_canvas(colour, create_image(colour)) for colour in ("red", "lime", "yellow")
    ]
    canvases[1]["seeAlso"] = [{"id": iiif_server.add_file(ALTO_PATH, ALTO), "label": "ALTO"}]
    book = iiif_server.add_manifest("book", canvases)
    cluster.start_worker("--plugins", "nearby-text,colour")
    cluster.start_worker("--queues", "analyze", "--plugins", "handwriting")

    job = jobs.wait_for_job(jobs.submit_job(book, plugins="nearby-text,colour,handwriting"))

    assert get_nonzero_counts(job) == {"done": 2, "failed": 1}
    assert set(list_plugin_texts(cluster, "nearby-text")) == {
        "red harbour old mill",
        "printed station",
    }
    assert [bool(picture.tags) for picture in cluster.list_pictures()] == 6 * [True]
