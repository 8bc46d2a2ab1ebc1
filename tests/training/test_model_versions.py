"""Rollback, export and import of trained models."""

import io
import json
import zipfile

import numpy as np
import pytest
from safetensors import numpy as safetensors

from tests.support.api_client import ApiClient
from tests.support.limner import STAFF_HEADERS, LimnerHarness
from tests.support.synthetic_embeddings import HOST, add_manifest, generate_class_vectors
from tests.training.conftest import take_books

pytestmark = pytest.mark.models


@pytest.fixture
def other_api(tmp_path):
    """A client for a second, empty installation."""
    directory = tmp_path / "other"
    directory.mkdir()
    harness = LimnerHarness(directory)
    yield ApiClient(harness)
    harness.close()


@pytest.fixture
def exported_model(api, ship_labels):
    """Train with one wrong label, so that the evaluation has a mistake, and return the export."""
    labels = ship_labels | {f"{HOST}/book-0/0": "yacht"}
    api.train_model(labels=labels, description="Ships <b>")
    return api.get("models/ships/export").data


def import_model(api, content):
    return api.client.post("/api/v1/models/import", data=content, headers=STAFF_HEADERS)


def read_member(content, name):
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return archive.read(name)


@pytest.mark.both_databases
def test_rollback_restores_previous_tags(limner, api, ship_labels):
    api.train_model(labels=ship_labels)
    api.train_model(labels={canvas: f"big {label}" for canvas, label in ship_labels.items()})
    api.apply_model()
    assert limner.list_published_labels()[0] == ["big-barge"]

    api.post("models/ships/rollback")
    api.apply_model()

    assert limner.list_published_labels()[0] == ["barge"]
    assert [version["in_use"] for version in api.get("models")["items"]] == [True, False]
    api.post("models/ships/rollback", 404, version=3)


def test_export_identifies_no_picture(limner, exported_model):
    assert b"library.test" not in exported_model
    assert limner.list_pictures()[0].id.encode() not in exported_model


def test_export_contains_model_card(exported_model):
    card = read_member(exported_model, "README.md").decode()

    assert "| sloop | 24 | 1.00 | 1.00 |" in card
    assert "Ships &lt;b&gt;" in card


def test_imported_model_gives_same_tags(limner, api, other_api, exported_model):
    vectors = generate_class_vectors([0, 1, 2] * 4)
    add_manifest(other_api.limner.open_application(), "book-0", vectors)

    assert import_model(other_api, exported_model).json["version"] == 1
    api.apply_model()
    other_api.apply_model()

    expected = [picture.tags for picture in limner.list_pictures()[:12]]
    assert [picture.tags for picture in other_api.limner.list_pictures()] == expected


def test_imported_model_recognizes_its_training_images(other_api, ship_labels, exported_model):
    vectors = generate_class_vectors([0, 1, 2] * 4)
    add_manifest(other_api.limner.open_application(), "book-0", vectors)
    import_model(other_api, exported_model)

    assert other_api.evaluate_model(take_books(ship_labels, 1))["trained_on"] == 12


def test_import_rejects_name_in_use(other_api, exported_model):
    import_model(other_api, exported_model)

    assert "already a plugin" in import_model(other_api, exported_model).json["detail"]


def test_refit_rejects_imported_model(other_api, exported_model):
    import_model(other_api, exported_model)

    assert "imported" in other_api.train_model(refit=True, status=400)["detail"]


def set_remote_architecture(metadata, arrays):
    metadata["card"].update(method="finetune", options={"architecture": "hf-hub:a/b"})
    arrays["network.last.bias"] = arrays["head.bias"]


@pytest.mark.parametrize(
    ("corrupt", "message"),
    [
        (lambda metadata, _: metadata.update(format=2), "newer Limner"),
        (lambda metadata, _: metadata["card"].update(built_on={"embedding": "x"}), "other vectors"),
        (lambda metadata, _: metadata["card"].update(name="../up"), "slug"),
        (lambda _, arrays: arrays.pop("head.bias"), "damaged"),
        (lambda _, arrays: arrays.update({"head.bias": arrays["head.bias"] * np.nan}), "damaged"),
        (set_remote_architecture, "no architecture"),
    ],
)
def test_import_rejects_model_that_cannot_run(other_api, exported_model, corrupt, message):
    metadata = json.loads(read_member(exported_model, "model.json"))
    arrays = safetensors.load(read_member(exported_model, "weights.safetensors"))
    corrupt(metadata, arrays)
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("model.json", json.dumps(metadata))
        archive.writestr("weights.safetensors", safetensors.save(arrays))

    assert message in import_model(other_api, buffer.getvalue()).json["detail"]
    assert other_api.get("models")["items"] == []


def test_import_rejects_file_that_is_not_zip(api):
    assert import_model(api, b"no zip").status_code == 400
    assert api.get("models")["items"] == []
