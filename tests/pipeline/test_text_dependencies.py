"""Plugins that build on another plugin's text, through `Layout` and `Output`."""

import pytest

from limner.store.visibility import Audience
from tests.support.limner import get_nonzero_counts
from tests.support.transcriptions import (
    ALTO,
    add_page,
    get_page_id,
    list_plugin_texts,
    list_texts,
)

pytestmark = pytest.mark.slow


def correct_line(limner, old_text, new_text):
    """Correct a line of the first page, and return the review's ID."""
    arguments = ("review", "edit", get_page_id(limner), new_text, "--replaces", old_text)
    return limner.run_json_command(*arguments)["id"]


@pytest.mark.parametrize(
    "plugin_lists",
    [
        ["handwriting,nearby-text,keywords"],
        ["keywords,nearby-text,handwriting"],
        ["handwriting", "keywords,nearby-text"],
    ],
)
def test_layout_has_the_transcription_in_any_order(
    limner, iiif_server, analyzed_counts, plugin_lists
):
    book = add_page(iiif_server)
    for plugins in plugin_lists:
        job = limner.enrich_sources(book, plugins=plugins, public=True)
        assert (get_nonzero_counts(job), job.problems) == ({"done": 1}, [])

    assert list_plugin_texts(limner, "nearby-text") == ["red harbour old mill"]
    page, region = limner.list_pictures()
    assert [tag.label for tag in page.tags] == ["harbour", "mill"]
    # The region has only its own line, which is at the same position on the canvas.
    assert [(tag.label, tag.box) for tag in region.tags] == [("harbour", page.tags[0].box)]
    assert get_nonzero_counts(limner.sync_sources()) == {"unchanged": 1}
    assert analyzed_counts == {"handwriting": 1, "nearby-text": 1, "keywords": 2}
    assert len(iiif_server.image_requests) == 1


def test_added_transcriber_reruns_only_dependents_on_pages_with_text(
    limner, iiif_server, analyzed_counts
):
    book = iiif_server.add_book(colours=("red", "blue"))
    limner.enrich_sources(book, plugins="nearby-text,colour", public=True)
    picture_ids = [picture.id for picture in limner.list_pictures()]
    analyzed_counts.clear()

    limner.enrich_sources(book, plugins="handwriting")

    assert get_nonzero_counts(limner.sync_sources()) == {"done": 1, "unchanged": 1}
    assert analyzed_counts == {"handwriting": 2, "nearby-text": 1}
    assert list_plugin_texts(limner, "nearby-text") == ["red harbour old mill"]
    assert [picture.id for picture in limner.list_pictures()] == picture_ids


@pytest.mark.both_databases
def test_correction_withdraws_copies_and_reruns_dependents(limner, iiif_server, analyzed_counts):
    book = iiif_server.add_book(colours=("red",))
    limner.enrich_sources(book, plugins="nearby-text,keywords,quotation,colour", public=True)
    assert list_plugin_texts(limner, "quotation") == ["red harbour / old mill"]
    analyzed_counts.clear()

    review_id = correct_line(limner, "old mill", "old station")
    assert list_texts(limner) == [("handwriting", "red harbour"), ("handwriting", "old station")]

    limner.sync_sources()
    assert list_plugin_texts(limner, "nearby-text") == ["red harbour old station"]
    assert list_plugin_texts(limner, "quotation") == ["red harbour / old station"]
    # The corrected line lies outside the region.
    assert analyzed_counts == {"nearby-text": 1, "keywords": 1, "quotation": 1}
    assert get_nonzero_counts(limner.sync_sources()) == {"unchanged": 1}

    limner.run_command("review", "undo", review_id)
    limner.run_command("review", "undo", correct_line(limner, "red harbour", "red haven"))
    limner.sync_sources()
    assert list_plugin_texts(limner, "nearby-text") == ["red harbour old mill"]


def test_dependents_get_corrections_after_the_transcriber_reruns(limner, iiif_server):
    book = add_page(iiif_server)
    limner.enrich_sources(book, plugins="handwriting", public=True)
    correct_line(limner, "old mill", "old station")
    limner.run_command("review", "reject", "handwriting:text", get_page_id(limner), "--line", 1)
    limner.update_settings(plugins__handwriting__longest_side=500)

    limner.enrich_sources(book, plugins="nearby-text,quotation")

    assert list_plugin_texts(limner, "nearby-text") == ["old station"]
    assert list_plugin_texts(limner, "quotation") == ["old station"]


def test_accepting_a_line_unchanged_makes_nothing_stale(limner, iiif_server):
    limner.enrich_sources(add_page(iiif_server), plugins="nearby-text,quotation", public=True)

    limner.run_command("review", "accept", "handwriting:text", get_page_id(limner), "--line", 1)

    assert get_nonzero_counts(limner.sync_sources()) == {"unchanged": 1}
    assert list_plugin_texts(limner, "nearby-text") == ["red harbour old mill"]


def test_corrected_alto_line_reaches_layout(limner, iiif_server):
    job = limner.enrich_sources(
        add_page(iiif_server, ALTO), plugins="nearby-text,quotation", public=True
    )
    assert (get_nonzero_counts(job), list_plugin_texts(limner, "quotation")) == ({"done": 1}, [])

    limner.run_command(
        "review", "edit", get_page_id(limner), "printed mill", "--plugin", "page-text"
    )
    limner.sync_sources()

    assert list_texts(limner) == [("page-text", "printed mill"), ("nearby-text", "printed mill")]


def test_output_of_any_plugin_has_its_corrected_text(limner, iiif_server):
    limner.enrich_sources(add_page(iiif_server), plugins="description-quotation", public=True)
    limner.run_command("review", "edit", get_page_id(limner), "A flag", "--plugin", "describe")

    assert get_nonzero_counts(limner.sync_sources()) == {"done": 1}
    assert list_plugin_texts(limner, "description-quotation") == ["A flag"]
    limner.update_settings(plugins__describe__wording="A {} page")
    assert get_nonzero_counts(limner.sync_sources()) == {"done": 1}
    assert list_plugin_texts(limner, "description-quotation") == ["A flag"]


@pytest.mark.both_databases
def test_copies_are_no_more_public_than_the_transcription(limner, iiif_server):
    def count_public_hits(word):
        return len(limner.create_client().get(f"/api/v1/search?by=words&q={word}").json["hits"])

    limner.enrich_sources(add_page(iiif_server), plugins="nearby-text,quotation", public=True)
    assert count_public_hits("harbour") == 2

    limner.run_command("policy", "handwriting", "--publish", "reviewed")
    assert (list_texts(limner), count_public_hits("harbour")) == ([], 0)
    assert list_plugin_texts(limner, "nearby-text", Audience.STAFF) == ["red harbour old mill"]

    limner.run_command("policy", "handwriting", "--publish", "all", "--threshold", 0.8)
    assert list_texts(limner) == [("handwriting", "red harbour")]
    limner.sync_sources()
    assert {value for _, value in list_texts(limner)} == {"red harbour"}
    assert len(list_texts(limner)) == 3


def test_failed_transcriber_is_retried_and_does_not_block_layout_plugins(
    limner, iiif_server, analyzed_counts
):
    limner.update_settings(plugins__handwriting__failing_colour="red")
    book = add_page(iiif_server)

    job = limner.enrich_sources(book, plugins="nearby-text,quotation", public=True)

    assert get_nonzero_counts(job) == {"failed": 1}
    assert "the ink has faded" in job.problems[0].cause
    assert analyzed_counts == {"handwriting": 1, "nearby-text": 1}
    limner.update_settings(plugins__handwriting__failing_colour="")
    assert get_nonzero_counts(limner.sync_sources()) == {"done": 1}
    assert list_plugin_texts(limner, "nearby-text") == ["red harbour old mill"]


def test_transcriber_may_need_a_plugin_that_reads_the_transcription(
    limner, iiif_server, analyzed_counts
):
    limner.enrich_sources(add_page(iiif_server), plugins="text-beside-regions", public=True)
    limner.sync_sources()

    assert list_plugin_texts(limner, "nearby-text") == ["red harbour old mill"]
    assert get_nonzero_counts(limner.sync_sources()) == {"unchanged": 1}
    assert analyzed_counts["text-beside-regions"] == 1
