"""The `train` and `evaluate` commands on image files, with the real encoder and backbone."""

import json
from pathlib import Path

import pytest
import torch
from PIL import Image

from tests.support.limner import get_nonzero_counts
from tests.support.photographs import copy_photographs
from tests.support.shapes import draw_shapes

pytestmark = pytest.mark.models


def get_published_labels(limner, plugin_name):
    return {
        picture.image: [
            tag.label for tag in picture.tags if tag.published and tag.plugin == plugin_name
        ]
        for picture in limner.list_pictures()
    }


def test_zero_shot_model_tags_only_matching_pictures(limner, tmp_path):
    samples = copy_photographs(tmp_path / "samples")
    (tmp_path / "things.txt").write_text("Cat\nrocket launch\n\ncup of coffee\n")
    limner.run_command("train", "things", "--vocabulary", "things.txt")
    limner.enrich_sources(samples, plugins="things")

    published = get_published_labels(limner, "things")
    assert {Path(path).stem: labels for path, labels in published.items() if labels} == {
        "chelsea": ["cat"],
        "coffee": ["cup-of-coffee"],
        "rocket": ["rocket-launch"],
    }


def test_training_built_in_classifier_keeps_its_untrained_labels(limner, tmp_path):
    train_directory = draw_shapes(tmp_path / "train", 6, 0)
    test_directory = draw_shapes(tmp_path / "test", 3, 1)
    blank_path = test_directory / "blank.png"
    Image.new("RGB", (300, 400), "white").save(blank_path)

    trained = limner.run_json_command("train", "medium", "--labels", train_directory, "--apply")
    evaluation = limner.run_json_command(
        "evaluate", "medium", "--labels", test_directory, "--report", "out/report.html"
    )

    assert trained["examples"] == {"circles": 6, "stripes": 6}
    assert (evaluation["accuracy"], evaluation["macro_f1"], evaluation["trained_on"]) == (1, 1, 0)
    assert json.loads((tmp_path / "out/report.json").read_text()) == evaluation
    assert "How far to trust medium" in (tmp_path / "out/report.html").read_text()
    job = limner.enrich_sources(train_directory, test_directory, plugins="medium")
    assert get_nonzero_counts(job) == {"unchanged": 12, "done": 7}
    assert len(limner.list_pictures()) == 19
    assert get_published_labels(limner, "medium")[str(blank_path)] == ["blank"]
    assert "circles" in limner.run_command("plugins", "medium").stdout
    limner.run_command("models", "rollback", "medium")
    assert "circles" not in limner.run_command("plugins", "medium").stdout


def test_head_requires_refit_after_encoder_change(limner, tmp_path, small_model):
    directory = draw_shapes(tmp_path / "shapes", 5, 0)
    limner.update_settings(plugins__embedding__model=small_model(0))
    limner.run_command("train", "shapes", "--labels", directory)
    limner.update_settings(plugins__embedding__model=small_model(1))

    assert "`refit`" in limner.enrich_sources(directory, plugins="shapes").problems[0].cause
    refitted = limner.run_json_command("train", "shapes", "--refit")
    assert refitted["examples"] == {"circles": 5, "stripes": 5}
    assert get_nonzero_counts(limner.enrich_sources(directory, plugins="shapes")) == {"done": 10}


def test_sync_runs_applied_model_until_it_is_deactivated(limner, tmp_path, small_model):
    directory = draw_shapes(tmp_path / "shapes", 5, 0)
    limner.update_settings(plugins__embedding__model=small_model(0))
    limner.enrich_sources(directory, plugins="embedding")
    limner.run_command("train", "shapes", "--labels", directory, "--apply")
    Image.new("RGB", (50, 50)).save(directory / "new.png")

    assert get_nonzero_counts(limner.sync_sources()) == {"unchanged": 10, "done": 1}
    assert {tag.plugin for tag in limner.list_pictures()[-1].tags} == {"shapes"}
    limner.run_command("models", "rollback", "shapes", "--to", 0)
    assert limner.sync_sources().plugins == ["embedding"]


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_fine_tuned_model_runs_after_export_and_import(limner, tmp_path, device):
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("needs a CUDA device")
    limner.update_settings(device=device)
    train_directory = draw_shapes(tmp_path / "train", 14, 0)
    test_directory = draw_shapes(tmp_path / "test", 3, 1)
    (train_directory / "rare").mkdir()
    Image.new("RGB", (50, 50)).save(train_directory / "rare/1.png")
    options = ("--method", "finetune", "--backbone", "resnet18.a1_in1k", "--epochs", 3)

    trained = limner.run_json_command("train", "shapes", "--labels", train_directory, *options)
    limner.run_command("models", "export", "shapes")
    limner.run_command("models", "import", "shapes.zip", "--as", "forms")
    limner.enrich_sources(test_directory, plugins="forms")

    assert (trained["method"], list(trained["examples"])) == ("finetune", ["circles", "stripes"])
    assert "rare" in trained["warnings"][0]
    assert trained["evaluation"]["baselines"].keys() == {"the last layer alone", "a head"}
    top_labels = [picture.tags[0].label for picture in limner.list_pictures() if picture.tags]
    assert top_labels == ["circles"] * 3 + ["stripes"] * 3
