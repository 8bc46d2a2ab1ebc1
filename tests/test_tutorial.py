"""Runs the files and commands of docs/tutorial.md, installing into a temporary directory."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image, ImageFilter

from tests.support.pages import compute_iou
from tests.support.photographs import copy_photographs

TUTORIAL = (Path(__file__).parents[1] / "docs" / "tutorial.md").read_text()

pytestmark = pytest.mark.services


def run_tutorial_section(heading, directory):
    """Write the section's files, run its commands, and return the output of the last one."""
    section = TUTORIAL.split(f"\n## {heading}\n")[1].split("\n## ")[0]
    for filename, content in re.findall(r'```\w+ title="(.+?)"\n(.*?)```', section, re.S):
        (directory / filename).parent.mkdir(exist_ok=True)
        (directory / filename).write_text(content)
    environment = {key: value for key, value in os.environ.items() if not key.startswith("LIMNER_")}
    environment["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment["PYTHONPATH"] = str(directory / "installed")

    for command in re.search(r"```sh\n(.*?)```", section, re.S)[1].splitlines():
        arguments = command.split()
        if arguments[0] == "pip":
            arguments += ["--target", "installed"]
        result = subprocess.run(
            arguments, cwd=directory, env=environment, capture_output=True, text=True
        )
        assert result.returncode == 0, f"{command}\n{result.stdout}{result.stderr}"
    return result.stdout


def test_tutorial_classifier_finds_blurred_scan(tmp_path):
    (tmp_path / "scans").mkdir()
    image = Image.open(copy_photographs(tmp_path / "samples") / "camera.png")
    image.save(tmp_path / "scans" / "first.png")
    image.filter(ImageFilter.GaussianBlur(12)).save(tmp_path / "scans" / "second.png")

    search_output = run_tutorial_section("A classifier with packaged weights", tmp_path)

    assert "second.png" in search_output
    assert "first.png" not in search_output


@pytest.mark.models
def test_tutorial_detector_finds_cup_with_its_box(tmp_path):
    samples = copy_photographs(tmp_path / "samples")
    (tmp_path / "photos").mkdir()
    shutil.copy(samples / "chelsea.png", tmp_path / "photos")
    # Larger than the plugin's input, so that the box must be scaled back to the canvas.
    Image.open(samples / "coffee.png").resize((1200, 800)).save(tmp_path / "photos" / "coffee.png")

    search_output = run_tutorial_section("A hub model with bounding boxes", tmp_path)

    assert "coffee.png" in search_output
    assert "chelsea.png" not in search_output
    pictures = map(json.loads, (tmp_path / "objects.jsonl").read_text().splitlines())
    (coffee,) = [picture for picture in pictures if picture["label"] == "coffee.png"]
    cup_boxes = [tag["box"] for tag in coffee["tags"] if tag["label"] == "cup" and tag["published"]]
    assert max(compute_iou(box, (340, 30, 490, 580)) for box in cup_boxes) > 0.8
