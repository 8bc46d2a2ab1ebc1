"""The transcriber and the tagger of docs/plugins.md, installed as a package, replace `ocr`."""

import re

import pytest
from PIL import Image, ImageDraw, ImageFont

from tests.support.doc_examples import REPOSITORY_ROOT
from tests.support.transcriptions import list_texts

pytestmark = [pytest.mark.models, pytest.mark.slow]

MODEL_SOURCE = """
class Model:
    def read_lines(self, image):
        return [("Greetings from the harbour", 0.9, (80, 240, 720, 300))]

def load_model(device):
    return Model()
"""
ENTRY_POINTS = """
[limner.plugins]
handwriting-example = example_plugins:Handwriting
shipping = example_plugins:Shipping
"""


def install_examples(site_directory):
    """Write a distribution with the manual's two plugins, and a model that reads one line."""
    blocks = re.findall(
        r"```python\n(.*?)```", (REPOSITORY_ROOT / "docs/plugins.md").read_text(), re.S
    )
    source = "\n".join(
        block for block in blocks if re.search("class (Handwriting|Shipping)", block)
    )
    metadata_directory = site_directory / "example_plugins-1.dist-info"
    metadata_directory.mkdir(parents=True)
    (metadata_directory / "METADATA").write_text("Name: example-plugins\nVersion: 1\n")
    (metadata_directory / "entry_points.txt").write_text(ENTRY_POINTS)
    (site_directory / "letter_reader.py").write_text(MODEL_SOURCE)
    # The test plugins already use the manual's name.
    (site_directory / "example_plugins.py").write_text(
        source.replace('"handwriting"', '"handwriting-example"')
    )


def test_external_transcriber_replaces_ocr_for_search_and_other_plugins(limner, tmp_path):
    def count_hits(word):
        return len(limner.create_client().get(f"/api/v1/search?by=words&q={word}").json["hits"])

    install_examples(tmp_path / "site")
    limner.environment["PYTHONPATH"] = str(tmp_path / "site")
    directory = tmp_path / "letters"
    directory.mkdir()
    page = Image.new("RGB", (800, 600), "white")
    ImageDraw.Draw(page).text(
        (80, 240), "Greetings from the station", "black", ImageFont.load_default(48)
    )
    page.save(directory / "1.png")
    limner.run_command("enrich", directory, "--public", "--plugins", "shipping,ocr")
    assert list_texts(limner) == [("ocr", "Greetings from the station")]
    assert limner.list_published_labels() == [[]]

    limner.run_command("enrich", directory, "--plugins", "shipping,handwriting-example")

    assert list_texts(limner) == [("handwriting-example", "Greetings from the harbour")]
    assert limner.list_published_labels() == [["shipping"]]
    assert (count_hits("station"), count_hits("harbour")) == (0, 1)
    assert (
        limner.run_json_command("enrich", directory, "--plugins", "ocr,shipping")["counts"][
            "unchanged"
        ]
        == 1
    )
