"""The default plugins with the pretrained model."""

import re
import shutil

import pytest
import requests
from PIL import Image, ImageDraw

from limner.defaults import DEFAULT_PLUGINS
from limner.registry import Registry
from limner.sdk import check_plugin
from limner.sdk.discovery import discover_plugins, import_plugin
from limner_plugins.embedding import DEFAULT_MODEL, DEFAULT_REVISION, Embedding
from limner_plugins.medium import Medium
from limner_plugins.object_category import ObjectCategory
from limner_plugins.scene import Scene
from limner_plugins.subject import Subject
from tests.support.iiif_server import create_image
from tests.support.limner import get_nonzero_counts

SENTENCE = (
    "In the beginning of the year the printers of the town met to agree upon the price of paper"
)


@pytest.mark.parametrize("name", DEFAULT_PLUGINS)
@pytest.mark.models
def test_default_plugin_passes_check_plugin(name):
    assert check_plugin(Registry({}).create_plugin(name)) is None


def test_built_in_plugins_have_distinct_titles():
    installed = discover_plugins()
    titles = [
        import_plugin(name, installed).title
        for name, (entry_point, *_) in installed.items()
        if entry_point.module.startswith("limner_plugins.")
    ]

    assert len(titles) >= len(DEFAULT_PLUGINS)
    assert all(titles)
    assert len(set(titles)) == len(titles)


@pytest.mark.parametrize("plugin", [Medium, ObjectCategory, Scene, Subject])
def test_labels_have_names_in_four_languages(plugin):
    for slug, entry in plugin().vocabulary.labels.items():
        assert set(entry.names) == {"en", "nl", "de", "fr"}, slug


@pytest.mark.parametrize("plugin", [Medium, ObjectCategory, Scene, Subject])
def test_prompts_mention_no_gender_or_age(plugin):
    for slug, entry in plugin().vocabulary.labels.items():
        text = " ".join([slug, *entry.prompts])
        assert not re.search(r"\b((wo)?m[ae]n|boys?|girls?|child(ren)?|elderly|young)\b", text)


def test_vocabularies_contain_documented_labels():
    categories = "building cartoon chess crowd logo map schematic sheet-music weather-report"

    assert list(Medium().vocabulary.labels) == ["photograph", "illustration", "text", "blank"]
    assert set(categories.split()) <= set(ObjectCategory().vocabulary.labels)
    assert len(Scene().labels) >= 130


def test_sensitive_scenes_have_higher_threshold():
    plugin = Scene()
    thresholds = {label.slug: label.threshold for label in plugin.labels}

    for slug in ("funeral", "protest", "car-accident"):
        assert thresholds[slug] > plugin.threshold


@pytest.mark.models
def test_page_without_picture_gets_only_medium_tag(limner, tmp_path):
    directory = tmp_path / "pages"
    directory.mkdir()
    page = Image.new("RGB", (700, 1000), (238, 229, 208))
    page.save(directory / "1.png")
    words = SENTENCE.split() * 3
    for line_index in range(34):
        text = " ".join(words[line_index % 17 :])[:68]
        ImageDraw.Draw(page).text((70, 70 + 25 * line_index), text, "black", font_size=18)
    page.save(directory / "2.png")
    limner.enrich_sources(directory, plugins=None)

    assert limner.list_published_labels() == [["blank"], ["text"]]


@pytest.mark.models
def test_changed_vocabulary_rescores_stored_vectors(limner, iiif_server, samples, monkeypatch):
    canvases = [
        iiif_server.add_canvas("cat", Image.open(samples / "chelsea.png")),
        iiif_server.add_canvas("red", create_image()),
    ]
    book = iiif_server.add_manifest("book", canvases)
    vocabulary_path = limner.directory / "pets.txt"
    vocabulary_path.write_text("Dog\nRabbit\n")
    limner.update_settings(plugins__pets__vocabulary=vocabulary_path)
    limner.enrich_sources(book, plugins="medium,pets")
    assert limner.list_published_labels()[0] == ["photograph"]

    vocabulary_path.write_text("Dog\nRabbit\nTabby cat\n")
    shutil.rmtree(limner.directory / "data" / "images")
    iiif_server.requests.clear()
    for plugin in (Embedding, Medium):
        monkeypatch.setattr(plugin, "load", None)
    assert get_nonzero_counts(limner.enrich_sources(book, plugins="medium,pets")) == {"done": 2}
    assert limner.list_published_labels()[0] == ["photograph", "tabby-cat"]
    assert iiif_server.image_requests == []


@pytest.mark.models
def test_demo_pictures_are_searchable(limner):
    assert "10 done" in limner.run_command("demo", "--no-serve").stdout
    (hit,) = limner.run_json_command("search", "eine Katze", "--limit", 1)["hits"]

    assert hit["label"] == "cat.png"


@pytest.mark.models
def test_search_finds_photograph_by_each_query_type(limner, samples):
    limner.enrich_sources(samples, plugins=None)

    def search_top_hit(*arguments):
        return limner.run_json_command("search", *arguments, "--limit", 1)["hits"][0]

    assert search_top_hit("une", "tasse", "de", "café")["label"] == "coffee.png"
    assert search_top_hit("--image", samples / "rocket.jpg")["score"] > 0.999
    assert search_top_hit("--tag", "subject:cat")["label"] == "chelsea.png"
    rocket_id = search_top_hit("--tag", "scene:rocket")["id"]
    assert search_top_hit("--like", rocket_id)["label"] != "rocket.jpg"


@pytest.mark.services
@pytest.mark.models
def test_demo_annotations_name_their_model(limner):
    with limner.run_server("demo") as server:
        (hit,) = requests.get(f"{server.url}/api/v1/search?q=ロケット&limit=1").json()["hits"]
        annotations = requests.get(f"{hit['canvas']}/annotations").json()["items"]
        tags = [annotation["tag"] for annotation in annotations]

        assert hit["label"] == "rocket.png"
        assert tags[0] == "medium:illustration"
        assert {"subject:rocket", "subject:vehicle"} <= set(tags)
        assert annotations[0]["generator"]["model"] == DEFAULT_MODEL
        assert annotations[0]["generator"]["modelRevision"] == DEFAULT_REVISION
        assert requests.get(hit["image"]).headers["Content-Type"] == "image/jpeg"


@pytest.mark.models
def test_content_search_returns_only_matching_pictures(limner, samples):
    limner.enrich_sources(samples, plugins="embedding", public=True)
    client = limner.create_client()
    pictures = limner.list_pictures()
    labels_by_canvas = {picture.canvas: picture.label for picture in pictures}
    service_url = client.get(pictures[0].manifest).json["service"][0]["@id"]

    def search_labels(query):
        hits = client.get(service_url, query_string={"q": query}).json["resources"]
        return [labels_by_canvas[hit["on"].partition("#")[0]] for hit in hits]

    assert search_labels("tripod") == ["camera.png"]
    assert search_labels("Rakete") == ["rocket.jpg"]
    for query in ("windmill", "vrmbl knark", "pqowieuryt", "?!"):
        assert search_labels(query) == []
