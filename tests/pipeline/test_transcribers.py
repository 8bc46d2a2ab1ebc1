"""Where a transcriber runs, and which transcription a page has."""

import pytest
from sqlalchemy import update

from limner.store.tables import results
from limner.store.visibility import Audience
from tests.support import documents
from tests.support.documents import PdfPage, build_pdf, draw_text
from tests.support.iiif_server import FakeResponse, create_image, encode_image
from tests.support.limner import get_nonzero_counts, kill_process_tree, wait_until
from tests.support.pages import build_alto
from tests.support.transcriptions import ALTO, ALTO_PATH, add_page, list_plugin_texts, list_texts

pytestmark = pytest.mark.slow

HANDWRITTEN_LINES = [("handwriting", "red harbour"), ("handwriting", "old mill")]
TYPED_LINES = [("typescript", "red station"), ("typescript", "old mill")]
ALTO_LINES = [("page-text", "printed station")]


def count_alto_requests(iiif_server):
    return [request.path for request in iiif_server.requests].count(ALTO_PATH)


def list_requested_sizes(iiif_server):
    return [path.split("/")[4] for path in iiif_server.image_requests if path.endswith(".jpg")]


@pytest.mark.both_databases
def test_remote_alto_is_stored_instead_of_transcribing(limner, iiif_server, analyzed_counts):
    book = add_page(iiif_server, ALTO)

    job = limner.enrich_sources(book, plugins="handwriting", public=True)

    assert (get_nonzero_counts(job), job.problems) == ({"done": 1}, [])
    assert list_texts(limner) == ALTO_LINES
    assert len(limner.run_json_command("search", "station", "--by", "words")["hits"]) == 1
    assert iiif_server.image_requests == []

    limner.enrich_sources(book, plugins="handwriting,colour,nearby-text")
    assert list_requested_sizes(iiif_server)[0] == "64,"
    assert get_nonzero_counts(limner.sync_sources()) == {"unchanged": 1}
    assert (analyzed_counts["handwriting"], count_alto_requests(iiif_server)) == (0, 1)


@pytest.mark.parametrize(
    ("response", "notice_count"), [(FakeResponse(404), 1), (b"<alto", 1), (build_alto(), 0)]
)
def test_page_with_unusable_alto_is_transcribed(limner, iiif_server, response, notice_count):
    book = add_page(iiif_server, response)

    job = limner.enrich_sources(book, plugins="colour,handwriting", public=True)

    assert get_nonzero_counts(job) == {"done": 1}
    assert [problem.outcome for problem in job.problems] == ["notice"] * notice_count
    assert list_texts(limner) == HANDWRITTEN_LINES
    assert list_requested_sizes(iiif_server) == ["600,"]
    assert get_nonzero_counts(limner.sync_sources()) == {"unchanged": 1}


def test_alto_that_appears_at_a_broken_link_replaces_the_transcription(
    limner, iiif_server, analyzed_counts
):
    book = add_page(iiif_server, FakeResponse(404))
    limner.enrich_sources(book, plugins="nearby-text", public=True)
    limner.enrich_sources(book, plugins="handwriting,nearby-text")
    assert (count_alto_requests(iiif_server), analyzed_counts["nearby-text"]) == (2, 2)

    iiif_server.add_file(ALTO_PATH, ALTO)

    assert get_nonzero_counts(limner.sync_sources()) == {"done": 1}
    assert list_texts(limner, Audience.STAFF) == [*ALTO_LINES, ("nearby-text", "printed station")]
    assert get_nonzero_counts(limner.sync_sources()) == {"unchanged": 1}
    assert count_alto_requests(iiif_server) == 3


def test_unavailable_alto_postpones_only_the_plugins_that_need_it(
    limner, iiif_server, other_iiif_server, analyzed_counts
):
    limner.update_settings(private_hosts=other_iiif_server.host)
    response = FakeResponse(503, headers={"Retry-After": "9999"})
    book = add_page(iiif_server, response, other_iiif_server)

    job = limner.enrich_sources(book, plugins="colour,handwriting,keywords", public=True)

    assert get_nonzero_counts(job) == {"failed": 1}
    assert ALTO_PATH in job.problems[0].cause
    assert analyzed_counts == {"colour": 1}
    other_iiif_server.add_file(ALTO_PATH, ALTO)
    assert get_nonzero_counts(limner.sync_sources()) == {"done": 1}
    assert analyzed_counts == {"colour": 1, "keywords": 1}
    assert list_texts(limner) == ALTO_LINES


def test_alto_from_a_private_host_is_not_published(limner, iiif_server):
    limner.enrich_sources(add_page(iiif_server, ALTO), plugins="handwriting")

    assert (list_texts(limner), list_texts(limner, Audience.STAFF)) == ([], ALTO_LINES)


@pytest.mark.both_databases
def test_transcription_follows_alto_link_that_is_added_and_removed(limner, iiif_server):
    limner.enrich_sources(add_page(iiif_server), plugins="nearby-text,handwriting", public=True)
    handwritten_texts = [*HANDWRITTEN_LINES, ("nearby-text", "red harbour old mill")]
    assert list_texts(limner) == handwritten_texts

    add_page(iiif_server, ALTO)
    assert get_nonzero_counts(limner.sync_sources()) == {"done": 1}
    assert list_texts(limner, Audience.STAFF) == [*ALTO_LINES, ("nearby-text", "printed station")]

    add_page(iiif_server)
    assert get_nonzero_counts(limner.sync_sources()) == {"done": 1}
    assert list_texts(limner) == handwritten_texts
    assert get_nonzero_counts(limner.sync_sources()) == {"unchanged": 1}


def test_local_alto_replaces_transcription_in_a_job_without_the_transcriber(
    limner, tmp_path, analyzed_counts
):
    directory = tmp_path / "book"
    directory.mkdir()
    create_image("red").save(directory / "1.png")
    limner.enrich_sources(directory, plugins="handwriting", public=True)

    (directory / "1.xml").write_text(documents.build_alto("printed station"))
    limner.enrich_sources(directory, plugins="colour")
    assert list_texts(limner, Audience.STAFF) == ALTO_LINES

    (directory / "1.xml").write_text("<alto>")
    limner.sync_sources()
    assert list_texts(limner) == HANDWRITTEN_LINES
    assert analyzed_counts["handwriting"] == 1


def test_only_pdf_pages_without_a_full_text_layer_are_transcribed(
    limner, tmp_path, analyzed_counts
):
    def build_scan(content, level):
        size = (400, 300)
        return PdfPage(content, encode_image(create_image((level, 0, 0), size)), image_size=size)

    path = tmp_path / "report.pdf"
    pages = [
        build_scan(draw_text("printed station", mode=3), 255),
        build_scan(draw_text("Digitized by the library", y=8, size=8), 235),
        build_scan("", 215),
    ]
    path.write_bytes(build_pdf(pages))

    job = limner.enrich_sources(path, plugins="keywords,handwriting", public=True)

    assert (get_nonzero_counts(job), job.problems) == ({"done": 3}, [])
    assert list_texts(limner) == ALTO_LINES + 2 * HANDWRITTEN_LINES
    assert limner.list_published_labels() == [["station"], *2 * [["harbour", "mill"]]]
    path.write_bytes(build_pdf(pages, "/Title(Report)"))
    limner.sync_sources()
    assert list_texts(limner) == ALTO_LINES + 2 * HANDWRITTEN_LINES
    assert analyzed_counts["handwriting"] == 2


def test_page_text_of_an_earlier_format_is_read_again_only_for_a_plugin(limner, tmp_path):
    path = tmp_path / "report.pdf"
    path.write_bytes(build_pdf([PdfPage(draw_text("printed station"))]))
    limner.enrich_sources(path, plugins="nearby-text")
    with limner.open_application().database.write() as connection:
        connection.execute(update(results).values(is_partial=None))

    assert get_nonzero_counts(limner.sync_sources()) == {"unchanged": 1}
    job = limner.enrich_sources(path, plugins="handwriting,nearby-text")

    assert get_nonzero_counts(job) == {"skipped": 1}
    assert "text layer" in job.problems[0].cause
    assert get_nonzero_counts(limner.sync_sources()) == {"unchanged": 1}


@pytest.mark.both_databases
def test_page_has_the_lines_of_one_transcriber(limner, iiif_server, analyzed_counts):
    book = add_page(iiif_server)
    limner.enrich_sources(book, plugins="handwriting,nearby-text", public=True)

    for plugins in ("typescript,nearby-text", "handwriting,nearby-text", "nearby-text"):
        limner.enrich_sources(book, plugins=plugins)
        assert list_texts(limner) == [*TYPED_LINES, ("nearby-text", "red station old mill")]
    assert analyzed_counts == {"handwriting": 1, "typescript": 1, "nearby-text": 2}

    limner.update_settings(plugins__handwriting__primary="true")
    assert list_texts(limner)[:-1] == HANDWRITTEN_LINES
    assert limner.run_json_command("search", "harbour", "--by", "words")["hits"]
    limner.sync_sources()
    assert list_plugin_texts(limner, "nearby-text") == ["red harbour old mill"]
    assert limner.run_json_command("search", "station", "--by", "words")["hits"] == []
    assert analyzed_counts == {"handwriting": 1, "typescript": 1, "nearby-text": 3}


def test_rescanned_page_is_transcribed_again(limner, iiif_server):
    def add_scan(name, colour):
        canvas = iiif_server.add_canvas(name, create_image(colour))
        canvas["seeAlso"] = [{"id": iiif_server.add_file(ALTO_PATH, build_alto()), "label": "ALTO"}]
        return iiif_server.add_manifest("book", [canvas | {"id": f"{iiif_server.url}/canvas/1"}])

    limner.enrich_sources(add_scan("first", "red"), plugins="handwriting", public=True)
    add_scan("second", "lime")

    assert get_nonzero_counts(limner.sync_sources()) == {"done": 1}
    assert list_plugin_texts(limner, "handwriting") == ["green harbour", "old mill"]


def test_dry_run_says_where_a_transcriber_runs(limner, iiif_server):
    result = limner.run_command(
        "enrich", add_page(iiif_server), "--plugins", "handwriting", "--dry-run"
    )
    (item,) = limner.run_json_command("plugins", "handwriting")["items"]

    assert "handwriting skips pages with ALTO" in " ".join((result.stdout + result.stderr).split())
    assert item["capabilities"] == ["transcription"]


def test_killed_job_resumes_after_its_saved_batches(limner, tmp_path, analyzed_counts):
    def count_transcribed_pages():
        return list_plugin_texts(limner, "handwriting", Audience.STAFF).count("red harbour")

    directory = tmp_path / "book"
    directory.mkdir()
    for index in range(8):
        create_image((255 - 10 * index, 0, 0), (64, 48)).save(directory / f"{index}.png")
    limner.open_application()
    # One core gives batches of two pages at this size.
    limner.environment["OMP_NUM_THREADS"] = "1"
    limner.update_settings(
        plugins__handwriting__longest_side=6000, plugins__handwriting__delay_seconds=0.5
    )
    process = limner.start_command("enrich", directory, "--plugins", "handwriting,nearby-text")
    wait_until(count_transcribed_pages)
    kill_process_tree(process)
    process.communicate()
    saved_count = count_transcribed_pages()
    limner.update_settings(plugins__handwriting__delay_seconds=0)

    limner.enrich_sources(directory, plugins="handwriting,nearby-text")

    assert analyzed_counts["handwriting"] == 8 - saved_count > 0
    assert list_plugin_texts(limner, "nearby-text", Audience.STAFF) == 8 * ["red harbour old mill"]


def test_batch_holds_several_large_pages(limner, tmp_path, caplog):
    directory = tmp_path / "book"
    directory.mkdir()
    for colour in ("lime", "red"):
        create_image(colour, (5000, 5000)).save(directory / f"{colour}.jpg")
    limner.update_settings(plugins__handwriting__longest_side=5000)
    caplog.set_level("DEBUG", "toy_plugins")

    limner.enrich_sources(directory, plugins="handwriting", public=True)

    assert list_plugin_texts(limner, "handwriting")[::2] == ["green harbour", "red harbour"]
    assert [record.picture_count for record in caplog.records if record.name == "toy_plugins"] == [
        2
    ]
