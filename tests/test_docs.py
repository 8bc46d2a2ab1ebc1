"""Checks the documentation against the product."""

import re
import shutil
import subprocess
import sys
import zipfile

import pytest
import typer
from PIL import Image

from limner.cli import app
from limner.http.host_config import HostConfig
from limner.sdk.discovery import discover_plugins, import_plugin
from limner.settings import load_settings
from tests.support.doc_examples import REPOSITORY_ROOT, extract_commands
from tests.support.photographs import copy_photographs
from tests.support.shapes import draw_shapes

PAGES = [*sorted(REPOSITORY_ROOT.glob("*.md")), *sorted(REPOSITORY_ROOT.glob("docs/*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_options_and_links_exist(page):
    for arguments in extract_commands(page):
        command = typer.main.get_command(app)
        while hasattr(command, "commands") and arguments and not arguments[0].startswith("-"):
            command = command.commands[arguments.pop(0)]
        assert command.make_parser(typer.Context(command)).parse_args(arguments)[1] == []
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.+)", target.read_text(), re.M)
            assert anchor in {
                re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings
            }


@pytest.mark.slow
def test_reference_pages_are_up_to_date(tmp_path):
    subprocess.run([sys.executable, REPOSITORY_ROOT / "docs/generate.py", tmp_path], check=True)

    assert len(list(tmp_path.iterdir())) == 3
    for file in tmp_path.iterdir():
        assert file.read_text() == (REPOSITORY_ROOT / "docs" / file.name).read_text(), (
            "run `make schemas`"
        )


@pytest.mark.models
def test_readme_runs_from_top_to_bottom(limner, iiif_server, tmp_path):
    photograph_path = copy_photographs(tmp_path / "samples") / "camera.png"
    cover = iiif_server.add_canvas("cover", Image.open(photograph_path).convert("RGB"))
    book = iiif_server.add_manifest("book", [cover])
    files = sorted(draw_shapes(tmp_path / "scans", 3, 0).glob("*/*.png"))
    (tmp_path / "labels.csv").write_text(
        "file,label\n" + "".join(f"{path},{path.parent.name}\n" for path in files)
    )
    shutil.copy(photograph_path, tmp_path / "cupid.jpg")
    (tmp_path / "thesaurus.ttl").write_text(
        '<https://terms.test/1> <http://www.w3.org/2004/02/skos/core#prefLabel> "cats"@en .'
    )

    for arguments in extract_commands(REPOSITORY_ROOT / "README.md"):
        if arguments != ["serve"]:
            limner.run_command(
                *(book if argument.startswith("https://") else argument for argument in arguments)
            )
    assert "boats" in (tmp_path / "tags.csv").read_text().splitlines()[0]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_settings_are_valid(page, tmp_path):
    for block in re.findall(r"```toml\n(.*?)```", page.read_text(), re.S):
        (tmp_path / "limner.toml").write_text(block)
        HostConfig(settings := load_settings({}, tmp_path / "limner.toml"))
        for name in settings.plugins.keys() & discover_plugins().keys():
            assert import_plugin(name, discover_plugins()).Settings(**settings.plugins[name])


@pytest.mark.slow
def test_wheel_contains_every_package_file(tmp_path):
    command = [
        sys.executable,
        "-m",
        "hatchling",
        "build",
        "--target",
        "wheel",
        "--directory",
        tmp_path,
    ]
    subprocess.run(command, cwd=REPOSITORY_ROOT, check=True, capture_output=True)
    wheel_paths = set(zipfile.ZipFile(next(tmp_path.glob("*.whl"))).namelist())

    for package in (REPOSITORY_ROOT / "service/limner", REPOSITORY_ROOT / "plugins/limner_plugins"):
        files = (path for path in package.rglob("*") if path.is_file() and path.suffix != ".pyc")
        assert {str(file.relative_to(package.parent)) for file in files} <= wheel_paths
