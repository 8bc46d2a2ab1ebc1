"""The commands of the guides, run in turn on one small collection with the real encoder.

Commands that wait for servers or train for minutes (the cluster, the print shop and fine-tuning)
have their own tests.
"""

import json
import os
from collections import defaultdict

import pytest
from openpyxl import Workbook
from typer.testing import CliRunner

from limner.cli import app
from tests.support.doc_examples import REPOSITORY_ROOT, extract_commands
from tests.support.documents import write_document
from tests.support.pages import render_page, render_woodcut, simulate_wear
from tests.support.shapes import draw_shapes

GUIDES = (
    "enriching catalogues documents sources take-downs motifs captions exploring reviewing "
    "teaching newspapers regions annotations operating"
)
CATALOGUE_HEADERS = {
    "catalogue.xlsx": ["file", "title", "date", "photographer"],
    "katalog.xlsx": ["Plik", "Tytuł", "Data wykonania", "Autor"],
}
WOODCUT_BOX = (100, 200, 440, 440)


@pytest.fixture
def run(limner, chat_server, monkeypatch):
    """Run a command in this process, and return its standard output."""
    monkeypatch.chdir(limner.directory)
    for name in [name for name in os.environ if name.startswith("LIMNER_")]:
        monkeypatch.delenv(name)
    chat_server.captions = defaultdict(lambda: "A cup on a table.")

    def run(*arguments):
        result = CliRunner().invoke(app, arguments, env=limner.environment, catch_exceptions=False)
        assert result.exit_code == 0, (arguments, result.output)
        return result.stdout

    return run


@pytest.fixture
def book(iiif_server, limner):
    """Serve a book, and write the files that the guides name."""
    woodcut, directory = render_woodcut("astronaut"), limner.directory
    woodcut.save(directory / "cupid.jpg")
    woodcut.save(directory / "sketch.jpg")
    files = sorted(draw_shapes(directory / "scans", 3, 0).glob("*/*.png"))
    labels = ("sloop", "barge")
    rows = "".join(f"{path},{labels[path.parent == files[0].parent]}\n" for path in files)
    for name in ("labels.csv", "test.csv"):
        (directory / name).write_text("file,label\n" + rows)
    for name, header in CATALOGUE_HEADERS.items():
        workbook = Workbook()
        workbook.active.append(header)
        workbook.active.append([str(files[0]), "Plantin", 1910, "Unknown"])
        workbook.save(directory / name)
    write_document(directory / "minutes.pdf", [1, 2])
    write_document(directory / "newspapers/gazette_1917-06-09.pdf", [3])
    woodcuts = (woodcut, simulate_wear(woodcut, 1), render_woodcut("coffee"))
    canvases = [
        iiif_server.add_canvas(f"p{index}", render_page((image, WOODCUT_BOX)))
        for index, image in enumerate(woodcuts)
    ]
    return iiif_server.add_manifest("book", canvases, navDate="1650-01-01T00:00:00Z")


def create_placeholder_values(limner, run, book):
    """Map the guides' placeholders to values from a newly enriched collection."""
    run("enrich", book, "--plugins", "motif,medium,scene,caption")
    run("reuse")
    first, second, _ = (item for item in limner.list_pictures() if item.region)
    run("review", "add", "medium:illustration", first.id)
    run("review", "add", "scene:harbour", first.id)
    scene = next(tag for tag in second.tags if tag.plugin == "scene")
    return {
        "SOURCE": book,
        "https://example.org/iiif/collection": book,
        "ID": first.id,
        "…": first.id,
        "scans/0012.tif": first.id,
        "motif:OTHER": f"motif:{second.id}",
        "300,150,250,400": "150,250,250,300",
        "https://old.example.org/iiif/": book.removesuffix("book"),
        "scene:harbour": f"scene:{scene.label}",
    }


@pytest.mark.models
def test_every_command_of_the_guides_succeeds(limner, run, book):
    placeholders, command_count = create_placeholder_values(limner, run, book), 0
    run("review", "add", placeholders["scene:harbour"], placeholders["ID"])
    for guide in GUIDES.split():
        for arguments in extract_commands(REPOSITORY_ROOT / f"docs/{guide}.md"):
            arguments = [placeholders.get(argument, argument) for argument in arguments]
            if arguments[0] == "serve" or "finetune" in arguments:
                continue
            if arguments[0] == "restore":
                limner.update_settings(data_dir=limner.directory / f"new-{command_count}")
            if arguments[:2] == ["precision", "publish"]:
                sample = json.loads(run("review", "queue", "sample", arguments[2], "--json"))[
                    "items"
                ]
                run("review", "accept", arguments[2], *(item["picture"]["id"] for item in sample))
            run(*arguments)
            command_count += 1
            # Undo the move, since nothing is served at the new address.
            if arguments[0] == "move":
                run("move", arguments[2], arguments[1])

    assert command_count > 45
    assert placeholders["ID"] not in {item.id for item in limner.list_pictures()}
    assert (limner.directory / "boats.html").exists() and (limner.directory / "site/iiif").is_dir()
