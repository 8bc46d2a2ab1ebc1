"""Training from a thesaurus, with the real text encoder and synthetic picture vectors."""

import io
import uuid

import pytest

from limner.errors import UsageError
from limner.operations import models
from limner.pipeline import embedding_progress
from limner.sdk import Label, prompt_vectors
from limner.sdk.vocabulary_files import parse_label_list
from limner.store.models import TrainingExample
from limner.training.config import ExampleSource, TrainingConfig, collect_examples
from limner.training.examples import LabeledExamples
from limner.training.label_files import LabelRow
from tests.support.limner import STAFF_HEADERS
from tests.support.synthetic_embeddings import add_manifest

FIRST_EDITION = {1: "cranes", 2: "lorries", 3: "windmills"}
SECOND_EDITION = {0: "cranes", 1: "cranes", 2: "trucks"}
PICTURED_TEXTS = ["a photo of cranes", "a photo of lorries", "a photo of windmills"]


@pytest.fixture
def canvases(limner):
    """Store a picture for each of PICTURED_TEXTS, whose vector is that of the text."""
    application = limner.open_application()
    encoder = application.registry.select_plugins(["embedding"]).plugins["embedding"]
    vectors = prompt_vectors.embed_prompts(encoder, PICTURED_TEXTS, ["{}"])
    return add_manifest(application, "album", vectors)


def format_table(names_by_id):
    rows = [f"https://terms.test/{number},{name}\n" for number, name in names_by_id.items()]
    return "".join(["uri,label\n", *rows])


def write_table(limner, names_by_id):
    path = limner.directory / "terms.csv"
    path.write_text(format_table(names_by_id))
    return path


def upload_table(api, text, status=200, name="terms", **query):
    response = api.client.post(
        f"/api/v1/models/{name}/vocabulary",
        data=text,
        query_string={"format": "table", **query},
        headers=STAFF_HEADERS,
    )
    assert response.status_code == status, response.text
    return response.json


def list_reviewed_annotations(api):
    """List the tag, the name and the concept of each annotation that a reviewer accepted."""
    (manifest,) = api.get("manifests")["items"]
    canvases = api.client.get(f"/iiif/manifests/{manifest['id']}").json["items"]
    pages = [page for canvas in canvases for page in canvas.get("annotations", ())]
    annotations = [item for page in pages for item in api.client.get(page["id"]).json["items"]]
    return [
        (item["tag"], item["body"]["value"], item["concept"].removeprefix("https://terms.test/"))
        for item in annotations
        if item["reviewed"]
    ]


def get_best_labels(limner):
    return [picture.tags[0].label for picture in limner.list_pictures()]


@pytest.mark.models
@pytest.mark.both_databases
@pytest.mark.parametrize("route", ["train", "setting"])
def test_new_edition_keeps_reviews_with_their_concepts(limner, api, canvases, route):
    def apply_edition(names_by_id):
        path = write_table(limner, names_by_id)
        if route == "train":
            limner.run_command("train", "terms", "--vocabulary", path)
        else:
            limner.update_settings(plugins__terms__vocabulary=path)
        return api.apply_model("terms")

    assert apply_edition(FIRST_EDITION) == {"done": 3}
    assert get_best_labels(limner) == ["cranes", "lorries", "windmills"]
    api.submit_review("accept", "terms:cranes", canvases[0])
    api.submit_review("accept", "terms:lorries", canvases[1])

    assert apply_edition(SECOND_EDITION) == {"done": 3}
    assert list_reviewed_annotations(api) == [
        ("terms:cranes", "cranes", "1"),
        ("terms:lorries", "trucks", "2"),
    ]
    assert apply_edition(SECOND_EDITION) == {"unchanged": 3}


@pytest.mark.models
def test_training_refuses_slug_that_another_edition_took_meanwhile(limner, api):
    application = limner.open_application()
    parsed = models.read_vocabulary(application, "terms", write_table(limner, {0: "cranes"}))
    upload_table(api, format_table(FIRST_EDITION))

    with pytest.raises(UsageError, match=r"terms:cranes stands for https://terms\.test/1 here"):
        config = TrainingConfig("terms").with_vocabulary(parsed)
        models.train_model(application, config, ExampleSource())
    assert len(api.get("models")["items"]) == 1


@pytest.mark.models
def test_imported_thesaurus_runs_without_embedding_its_labels(limner, api, canvases, monkeypatch):
    unique_word = uuid.uuid4().hex
    upload_table(api, format_table(FIRST_EDITION | {4: unique_word}))
    archive = io.BytesIO(api.get("models/terms/export").data)
    application = limner.open_application()
    encoder = application.registry.select_plugins(["embedding"]).plugins["embedding"]
    embedded_texts = []
    embed_texts = encoder.embed_texts
    monkeypatch.setattr(prompt_vectors, "get_cache_directory", lambda: limner.directory)
    monkeypatch.setattr(
        encoder, "embed_texts", lambda texts: embedded_texts.extend(texts) or embed_texts(texts)
    )

    models.import_model(application, archive, "copy")
    assert not [text for text in embedded_texts if unique_word in text]
    api.apply_model("copy")
    assert get_best_labels(limner) == ["cranes", "lorries", "windmills"]

    embedded_texts.clear()
    path = write_table(limner, FIRST_EDITION | {4: unique_word, 5: "sloops"})
    config = TrainingConfig("copy").with_vocabulary(
        models.read_vocabulary(application, "copy", path)
    )
    models.train_model(application, config, ExampleSource())
    assert {word for word in (unique_word, "sloops") if word in " ".join(embedded_texts)} == {
        "sloops"
    }


@pytest.mark.models
def test_upload_pauses_at_timeout_and_resumes(api, monkeypatch):
    monkeypatch.setattr(prompt_vectors, "_TEXTS_PER_CHUNK", 1)
    table = (
        format_table({number: uuid.uuid4().hex for number in range(3)}) + "https://terms.test/9,"
    )
    responses = [upload_table(api, table, timeout=0)]
    assert api.get("models")["items"] == []
    while not responses[-1]["model"]:
        responses.append(upload_table(api, table, timeout=0))

    remaining_counts = [response["remaining_text_count"] for response in responses]
    assert remaining_counts == sorted(set(remaining_counts), reverse=True)
    assert responses[-1]["model"]["label_count"] == 3
    assert responses[-1]["model"]["warnings"][0].startswith("Concepts without a preferred label")
    assert "not valid Turtle" in upload_table(api, table, 400, format="turtle")["detail"]


@pytest.mark.models
def test_plugin_process_reports_embedding_of_configured_vocabulary(
    limner, api, canvases, monkeypatch, caplog
):
    monkeypatch.setattr(embedding_progress, "_ANNOUNCED_TEXT_COUNT", 1)
    limner.update_settings(
        plugins__terms__vocabulary=write_table(limner, {1: uuid.uuid4().hex, 2: ""})
    )

    job = limner.run_json_command("apply", "terms")

    assert any(message.startswith("Plugin terms: Embedding") for message in caplog.messages)
    assert "Concepts without a preferred label" in str(job)


@pytest.mark.models
def test_reviews_train_only_reviewed_concepts_of_current_edition(limner, api, ship_labels):
    names_by_id = {1: "barge", 2: "sloop", 3: "yacht", 4: "windmills"}
    upload_table(api, format_table(names_by_id))
    for slug, review_count in (("barge", 16), ("sloop", 2), ("yacht", 6)):
        for action, is_match in (("add", True), ("reject", False)):
            pictures = [url for url, label in ship_labels.items() if (label == slug) == is_match]
            api.submit_review(action, f"terms:{slug}", *pictures[:review_count])
    del names_by_id[3]

    model = upload_table(api, format_table(names_by_id), from_reviews=True)["model"]
    api.apply_model("terms")

    assert (model["examples"], model["label_count"]) == ({"barge": 16}, 3)
    assert "no longer has, not trained: 1." in model["warnings"][0]
    barge_scores = [
        sum(tag.score for tag in picture.tags if tag.label == "barge")
        for picture in limner.list_pictures()
    ]
    ranked_labels = [
        label for _, label in sorted(zip(barge_scores, ship_labels.values(), strict=True))
    ]
    assert ranked_labels[-24:] == ["barge"] * 24


@pytest.mark.models
@pytest.mark.parametrize(
    ("label_count", "flag", "has_examples", "expected"),
    [
        (50, None, False, False),
        (50, True, False, True),
        (51, None, False, True),
        (51, False, False, False),
        (51, None, True, False),
    ],
)
def test_multi_label_default_depends_on_list_length_and_examples(
    limner, canvases, label_count, flag, has_examples, expected
):
    parsed = parse_label_list(map(str, range(label_count)))
    rows = [LabelRow("row", url, [str(index)]) for index, url in enumerate(canvases)]
    source = ExampleSource(rows if has_examples else None, multi_label=flag)

    config, _ = collect_examples(
        limner.open_application(), TrainingConfig("terms").with_vocabulary(parsed), source
    )

    assert config.vocabulary.multi_label == expected


def test_example_labels_match_by_uri_and_reject_homonyms():
    labels = [
        Label(slug, {"en": "cranes"}, f"urn:a:{slug}")
        for slug in ("cranes-birds", "cranes-machines")
    ]

    def normalize_label(slug):
        labeled = LabeledExamples("test", [TrainingExample(1, frozenset([slug]))])
        return list(labeled.normalize_labels(labels).count_labels())

    assert normalize_label("urn-a-cranes-birds") == ["cranes-birds"]
    with pytest.raises(UsageError, match="Write cranes-birds or cranes-machines"):
        normalize_label("cranes")


def test_progress_log_estimates_remaining_time():
    messages = []
    times = iter([0, 100, 110, 160])
    log_progress = embedding_progress.EmbeddingProgressLog(messages.append, lambda: next(times))
    for done_count in (0, 200, 1200):
        log_progress(done_count, 12_000)

    assert messages[0].startswith("Embedding 12,000 label texts.")
    assert messages[1:] == ["Embedded 1,200 of 12,000 label texts, about 9 min remaining."]
