"""Corrections of any plugin's texts, by the commands and the API."""

import csv
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from limner.sdk import Box, Text
from limner.store.visibility import Audience
from tests.support.limner import STAFF_HEADERS
from tests.support.scans import write_pages
from tests.support.scripted_pages import ScriptedSource, build_line, build_lines

pytestmark = pytest.mark.slow

FIRST, WRONG, LAST = "news of the day", "tbe harbour bridqe", "weather is fair"
CORRECT = "the harbour bridge"
NOISE = build_line("xq zv", 3, score=0.1)


@pytest.fixture
def page(limner, tmp_path):
    source = ScriptedSource(limner, write_pages(tmp_path / "scans", [1]))
    return source.run_plugin([*build_lines(FIRST, WRONG, LAST), NOISE])


@pytest.mark.parametrize("box", [None, Box(0.1, 0.1, 0.5, 0.2)])
def test_edit_replaces_the_only_text_of_any_plugin(limner, iiif_server, box):
    page = ScriptedSource(limner, iiif_server.add_book(colours=["red"]), "scripted-texts")
    page.run_plugin([Text("A cake.", box=box)])

    result = limner.run_command("review", "edit", page.picture_id, "A pile of tobacco.")

    assert "Replaced 'A cake.'" in result.stdout
    assert page.list_published_values() == ["A pile of tobacco."]
    page.run_plugin([Text("A pie.", box=box and Box(0.6, 0.6, 0.2, 0.2))])
    assert page.list_published_values() == ["A pile of tobacco."]
    assert limner.list_published_labels() == [["text"]]
    limner.run_command("review", "undo")
    assert page.list_published_values() == ["A pie."]


def test_edit_replaces_a_regions_nearby_text(limner, page):
    page.run_plugin(build_lines(FIRST), "nearby-text")
    region = limner.list_pictures()[1]

    limner.run_command("review", "edit", region.id, "The mayor")

    assert page.list_published_values() == [FIRST, "The mayor"]


@pytest.mark.both_databases
def test_line_decisions_reach_every_output_and_survive_a_rerun(limner, page):
    limner.run_command("review", "edit", page.picture_id, CORRECT, "--line", 2)
    limner.run_command("review", "reject", page.tag, page.picture_id, "--line", 3)
    listed = limner.run_json_command("review", "texts", page.picture_id)["items"]
    assert [
        (item["line"], item["original"], item["review"], item["published"]) for item in listed
    ] == [
        (1, FIRST, None, True),
        (2, WRONG, "edited", True),
        (3, LAST, "rejected", False),
        (4, "xq zv", None, False),
    ]
    assert [item["reviewed"] for item in page.list_annotations()] == [False, True]

    page.run_plugin(
        [
            build_line("extra", -1),
            build_line("tbe harbour", 1),
            build_line("bridqe  on sale", 1, 12),
            build_line("weatber is fair", 2),
            build_line(FIRST, 0),
        ]
    )

    expected = ["extra", CORRECT, "on sale", FIRST]
    assert page.list_published_values() == expected
    assert limner.run_command("export", "--format", "text").stdout == "\n".join([*expected, "\f"])
    counts = [page.count_word_hits(word, STAFF_HEADERS) for word in ("bridge", "bridqe", "fair")]
    assert counts == [1, 0, 0]
    assert [item["body"]["value"] for item in page.search_content("bridge")["items"]] == ["bridge"]
    trail = limner.run_json_command("review", "log", "--tag", page.tag)["items"]
    assert [(item["line"], item["original"], item["text"]) for item in trail] == [
        (3, LAST, None),
        (2, WRONG, CORRECT),
    ]
    limner.run_command("review", "undo", trail[1]["review"]["id"])
    assert page.list_published_values() == ["extra", "tbe harbour", "bridqe  on sale", FIRST]


def test_edit_without_a_line_needs_an_unambiguous_text(limner, page):
    def run_edit(*arguments, status=2):
        return limner.run_command("review", "edit", page.picture_id, *arguments, status=status)

    assert f"limner review texts {page.picture_id}" in run_edit("Something else").stderr
    assert "has no line 9" in run_edit("x", "--line", 9).stderr
    assert "has no text 'absent'" in run_edit("x", "--replaces", "absent").stderr
    assert "No plugin 'typo'" in run_edit("x", "--plugin", "typo").stderr
    run_edit(CORRECT, status=0)
    run_edit("Rain", "--replaces", LAST, status=0)

    assert page.list_published_values() == [FIRST, CORRECT, "Rain"]


def test_decision_without_a_line_covers_all_lines(page):
    page.post_review("reject", line=4)
    page.post_review("accept")
    assert [item["reviewed"] for item in page.list_annotations()] == [True] * 3

    page.post_review("reject")
    assert page.list_published_values() == []
    page.post_review("accept", line=1)
    assert page.list_published_values() == [FIRST]


@pytest.mark.both_databases
def test_concurrent_reviewers_keep_each_others_corrections(limner, page):
    def post_edit(line, replaces, text):
        body = {"action": "edit", "pictures": [page.picture_id], "line": line, "text": text}
        client = page.client.application.test_client()
        response = client.post(
            "/api/v1/reviews", json=body | {"replaces": replaces}, headers=STAFF_HEADERS
        )
        return response.status_code

    with ThreadPoolExecutor(4) as executor:
        statuses = list(
            executor.map(
                post_edit, [1, 3, 2, 2], [FIRST, LAST, WRONG, WRONG], ["one", "three", "a", "b"]
            )
        )

    assert sorted(statuses) == [201, 201, 201, 409]
    assert page.list_published_values() == ["one", "a" if statuses[2] == 201 else "b", "three"]


def test_correction_follows_a_moved_file_and_its_copy(limner, page):
    page.post_review("edit", line=2, text=CORRECT)
    (path,) = page.source.iterdir()
    shutil.copy(path, path.with_stem("copy"))
    path.rename(path.with_stem("moved"))

    limner.sync_sources()

    pictures = limner.list_pictures(Audience.VISITOR)
    assert [[text.value for text in item.texts] for item in pictures] == [
        [FIRST, CORRECT, LAST]
    ] * 2


def test_exported_decisions_apply_to_a_new_store(limner, page):
    page.post_review("edit", line=2, text='=the, "bridge"')
    page.post_review("reject", line=1)
    page.post_review("accept")
    limner.run_command("review", "export", "--out", "reviews.csv")
    limner.update_settings(data_dir=limner.directory / "other")
    limner.enrich_sources(page.source)

    assert limner.run_json_command("review", "import", "reviews.csv")["decisions"] == 3
    page.run_plugin(build_lines(FIRST, WRONG, LAST)[::-1])

    assert page.list_published_values() == [LAST, '=the, "bridge"']
    assert [item["reviewed"] for item in page.list_annotations()] == [True, True]
    assert limner.run_json_command("review", "import", "reviews.csv")["already_here"] == 3


def test_table_corrects_several_lines_of_a_page(limner, page):
    def import_rows(*rows, status=0):
        with (limner.directory / "lines.csv").open("w", newline="") as file:
            writer = csv.writer(file)
            writer.writerow(["picture", "tag", "verdict", "line", "text"])
            writer.writerows([page.picture_id, page.tag, *row] for row in rows)
        return limner.run_command("review", "import", "lines.csv", status=status).stderr

    assert "whole number" in import_rows(("accepted", "two", "x"), status=2)
    assert "another text" in import_rows(("accepted", 1, "x"), ("accepted", 1, "y"), status=2)
    import_rows(("accepted", 1, "News"), ("accepted", 2, CORRECT), ("rejected", 3, ""))

    assert page.list_published_values() == ["News", CORRECT]


@pytest.mark.both_databases
def test_takedown_of_a_region_conceals_its_lines_until_undone(limner, page):
    page.run_plugin([build_line("Anna Bcrg", 0), build_line(LAST, 20)], "nearby-text")
    page.post_review("edit", line=1, text="Anna Berg")
    page.post_review("accept")
    region_id = limner.list_pictures()[1].id

    limner.run_command("forget", region_id)
    page.run_plugin([build_line("Anna Borg", 0), build_line(LAST, 20)], "nearby-text")

    assert page.client.get(f"/iiif/texts/{page.picture_id}.txt").status_code == 404
    assert page.count_word_hits("anna", STAFF_HEADERS) == 0
    for arguments in (
        ["export"],
        ["export", "--format", "text"],
        ["review", "export"],
        ["review", "texts", page.picture_id],
    ):
        output = limner.run_command(*arguments).stdout
        assert ("Anna" in output, LAST in output) == (False, True)
    limner.run_command("forget", region_id, "--undo")
    assert page.client.get(f"/iiif/texts/{page.picture_id}.txt").text == f"Anna Borg\n{LAST}\n"
