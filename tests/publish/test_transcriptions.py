"""A page's lines in annotations, both searches, ALTO and plain text."""

import json
from xml.etree import ElementTree

import pytest

from limner.iiif.alto import read_alto
from limner.publish.annotations import TEXT_GRANULARITY_CONTEXT
from limner.search import line_search
from limner.search.phrases import Span, extract_terms, find_matches
from limner.store import page_lines
from tests.support.iiif_server import create_image
from tests.support.limner import STAFF_HEADERS
from tests.support.scans import write_pages
from tests.support.scripted_pages import ScriptedSource, build_line, build_lines
from tests.support.vectors import update_search_index

VALUES = ["The new har-", "bour bridge <opens> &", "the Bürgermeister's bridge"]
NOISE = build_line("smudge", 3, score=0.1)


@pytest.fixture
def page(limner, iiif_server):
    """A canvas of 1000 by 1000, whose image has half that size."""
    canvas = iiif_server.add_canvas("page", create_image("red", (500, 500)))
    canvas.update(width=1000, height=1000)
    source = ScriptedSource(limner, iiif_server.add_manifest("book", [canvas]))
    return source.run_plugin([*build_lines(*VALUES), NOISE])


def list_boxes(annotations):
    return [annotation["target"].partition("#xywh=")[2] for annotation in annotations]


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("BRIDGE", [[(1, 1, 2)], [(2, 2, 3)]]),
        ("harbour", [[(0, 2, 3), (1, 0, 1)]]),
        ("new har-bour bridge", [[(0, 1, 3), (1, 0, 2)]]),
        ("opens the burgermeister", [[(1, 2, 3), (2, 0, 2)]]),
        ("bridge the", [[(2, 0, 1), (2, 2, 3)]]),
        ("harb", []),
        ("new opens", []),
        ("bridge ahead", []),
    ],
)
def test_find_matches_crosses_lines_and_hyphens(query, expected):
    matches = list(find_matches(VALUES, extract_terms(query)))

    assert matches == [[Span(*span) for span in spans] for spans in expected]


@pytest.mark.slow
def test_lines_are_supplementing_annotations(page):
    canvas = page.get_manifest()["items"][0]
    document = page.client.get(canvas["annotations"][0]["id"]).json
    first = document["items"][0]

    assert document["@context"][1] == TEXT_GRANULARITY_CONTEXT
    assert list_boxes(document["items"]) == ["100,100,120,20", "100,130,210,20", "100,160,260,20"]
    assert (first["motivation"], first["textGranularity"], first["score"]) == (
        "supplementing",
        "line",
        0.9,
    )
    assert page.client.get(first["id"]).json["body"]["value"] == VALUES[0]
    list_url = canvas["annotations"][0]["id"].replace("/annotations", "/list")
    resource = page.client.get(list_url).json["resources"][0]
    assert (resource["motivation"], resource["resource"]["@type"]) == (
        "sc:painting",
        "cnt:ContentAsText",
    )


@pytest.mark.slow
@pytest.mark.both_databases
def test_content_search_highlights_words(page):
    document = page.search_content("new harbour")
    old_document = page.search_content("opens", version=1, motivation="painting")

    assert list_boxes(document["items"]) == ["140,100,80,20", "100,130,40,20"]
    (match,) = document["annotations"][0]["items"]
    assert [target["source"] for target in match["target"]] == [
        item["id"] for item in document["items"]
    ]
    (hit,) = old_document["hits"]
    assert (hit["before"], hit["match"]) == ("The new har- bour bridge ", "\u2039opens>")
    assert hit["annotations"] == [old_document["resources"][0]["@id"]]
    assert old_document["resources"][0]["on"].endswith("#xywh=220,130,70,20")
    assert page.search_content("opens", motivation="tagging")["items"] == []
    assert page.search_content("smudge")["items"] == []
    assert len(page.search_content("")["items"]) == 3


@pytest.mark.slow
def test_content_search_lists_a_line_without_words_once_and_no_copy(page):
    page.run_plugin(build_lines("a mill by a mill", has_words=False), "nearby-text")

    document = page.search_content("mill")

    assert list_boxes(document["items"]) == ["100,100,160,20"]
    assert [
        match["target"]["selector"][0]["prefix"] for match in document["annotations"][0]["items"]
    ] == ["a ", "a mill by a "]


@pytest.mark.slow
@pytest.mark.parametrize(
    "backend", ["embedded", pytest.param("server", marks=pytest.mark.services)]
)
def test_word_index_has_hyphenated_words_and_no_public_noise(
    limner, iiif_server, backend, request, monkeypatch
):
    if backend == "server":
        request.getfixturevalue("search_server")
    book = ScriptedSource(limner, iiif_server.add_book()).run_plugin([*build_lines(*VALUES), NOISE])
    monkeypatch.setattr(page_lines, "MAX_TEXTS_PER_BATCH", 5)
    monkeypatch.setattr(line_search, "_MAX_SCANNED_PAGES", 1)
    limner.run_command("reindex")
    update_search_index(limner.open_application())

    assert [book.count_word_hits(query) for query in ("new harbour", "smudge")] == [3, 0]
    assert book.count_word_hits("smudge", STAFF_HEADERS) == 3
    assert len(book.search_content("harbour", version=1)["hits"]) == 3
    assert len(limner.run_command("export").stdout.splitlines()) == len(limner.list_pictures()) == 3


@pytest.mark.slow
def test_alto_route_has_image_pixels_and_follows_reviews(limner, page):
    canvas = page.get_manifest()["items"][0]
    alto_url, text_url = (link["id"] for link in canvas["rendering"])
    response = page.client.get(alto_url)
    root = ElementTree.fromstring(response.data)
    headers = {"If-None-Match": response.headers["ETag"]}

    assert canvas["seeAlso"][0]["id"] == alto_url
    assert [text for _, text in read_alto(response.data).lines] == VALUES
    assert root.find(".//{*}Page").get("WIDTH") == "500"
    assert root.findall(".//{*}String")[1].attrib == {
        "CONTENT": "new", "HPOS": "70", "VPOS": "50", "WIDTH": "15", "HEIGHT": "10", "WC": "0.9"
    }  # fmt: skip
    assert page.client.get(alto_url, headers=headers).status_code == 304
    page.post_review("edit", line=1, text="The old har-")
    assert b'CONTENT="old" HPOS="70"' in page.client.get(alto_url, headers=headers).data
    assert page.client.get(text_url).text == "\n".join(["The old har-", *VALUES[1:], ""])
    limner.run_command("unpublish", page.picture_id)
    assert page.client.get(text_url).status_code == 404
    assert page.client.get(text_url, headers=STAFF_HEADERS).status_code == 200
    limner.run_command("policy", page.plugin, "--publish", "nothing")
    assert page.client.get(text_url, headers=STAFF_HEADERS).status_code == 404


@pytest.mark.slow
def test_static_site_has_the_linked_text_files(limner, iiif_server):
    ScriptedSource(limner, iiif_server.add_v2_book(colours=["red"])).run_plugin(
        build_lines(*VALUES)
    )

    limner.run_command(
        "export", "--format", "iiif", "--out", "site", "--base-url", "https://a.test"
    )

    site = limner.directory / "site"
    (path,) = site.glob("iiif/manifests/*.json")
    links = json.loads(path.read_text())["sequences"][0]["canvases"][0]["rendering"]
    alto, text = (
        (site / link["@id"].removeprefix("https://a.test/")).read_bytes() for link in links
    )
    assert [value for _, value in read_alto(alto).lines] == text.decode().splitlines() == VALUES


@pytest.mark.slow
@pytest.mark.both_databases
def test_text_export_has_unique_names_and_deletes_stale_files(limner, tmp_path):
    (tmp_path / "scans").mkdir()
    for index, name in enumerate(["a", "b"]):
        (path,) = write_pages(tmp_path / "scans" / name / "images", [index]).iterdir()
        path.rename(path.with_stem("0001"))
    limner.enrich_sources(tmp_path / "scans", plugins="colour")
    source = ScriptedSource(limner, tmp_path / "scans").run_plugin([*build_lines(*VALUES), NOISE])
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / "notes.xml").write_text("kept")

    def export_alto(*options):
        limner.run_command("export", "--format", "alto", "--out", "out", *options)
        return sorted((tmp_path / "out").glob("*/*.xml"))

    paths = export_alto()
    assert [[text for _, text in read_alto(path.read_bytes()).lines] for path in paths] == [
        VALUES
    ] * 2
    assert export_alto("--source", tmp_path / "scans" / "a" / "images") == paths
    limner.run_command("forget", source.picture_id)
    assert export_alto() == [path for path in paths if source.picture_id not in path.name]
    assert (tmp_path / "out" / "notes.xml").read_text() == "kept"
    limner.run_command("export", "--format", "text", "--out", "all.txt")
    assert (tmp_path / "all.txt").read_text() == "\n".join([*VALUES, "\f"])
    assert "--out DIRECTORY" in limner.run_command("export", "--format", "alto", status=2).stderr
