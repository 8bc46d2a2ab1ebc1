"""Writes the reference pages from the code, into docs/ or the directory given as argument."""

import ast
import inspect
import json
import re
import sys
from collections import defaultdict
from itertools import pairwise
from pathlib import Path

import typer
from pydantic import ByteSize

from limner.cli import app
from limner.settings import Settings

DOCS_DIRECTORY = Path(__file__).parent
NOTICE = "<!-- Written by `make schemas`. -->"


def format_table(headings, rows):
    lines = [headings, *([cell.replace("|", "\\|") for cell in row] for row in rows)]
    head, *body = (f"| {' | '.join(line)} |" for line in lines)
    return "\n".join([head, "|---" * len(headings) + "|", *body])


def iter_commands(group, path="limner"):
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from iter_commands(command, f"{path} {name}")
        else:
            yield f"{path} {name}", command


def render_commands():
    yield "# Commands"
    yield (
        "Results go to standard output, and progress to standard error. The exit status is 0 if "
        "all went\nwell, 1 if something failed, 2 for bad usage or settings or when no plugin can "
        "run, and 130 when\ninterrupted. [`schemas/`](../schemas) describes what `--json` prints."
    )
    for path, command in iter_commands(typer.main.get_command(app)):
        context = typer.Context(command, info_name=path)
        yield f"## {path}"
        yield " ".join(command.help.split())
        records = filter(None, (parameter.get_help_record(context) for parameter in command.params))
        if rows := [
            (f"`{re.sub(' <.*>', '', name)}`", " ".join(description.split()))
            for name, description in records
        ]:
            yield format_table(["Argument", "Meaning"], rows)


def render_settings():
    def format_default(value):
        value = value.human_readable(decimal=True) if isinstance(value, ByteSize) else value
        return f"`{value}`" if value else ""

    yield "# Settings"
    yield (
        "Each is a key in `limner.toml` in the working directory, or a variable such as "
        "`LIMNER_DATA_DIR`, which\ntakes precedence. A plugin's setting is "
        "`[plugins.scene] threshold`, "
        "or\n`LIMNER_PLUGINS__SCENE__THRESHOLD`. In a variable, write a list as `a,b` and a table "
        "as `a=1,b=2`.\nAn unknown setting is refused."
    )
    body = ast.parse(inspect.getsource(Settings)).body[0].body
    rows = [
        (f"`{name}`", format_default(Settings.model_fields[name].default), description.value.value)
        for field, description in pairwise(body)
        if isinstance(field, ast.AnnAssign) and (name := field.target.id)
    ]
    yield format_table(["Setting", "Default", "Meaning"], rows)


def render_routes():
    by_topic = defaultdict(list)
    specification = json.loads((DOCS_DIRECTORY / "../schemas/openapi.json").read_text())
    for path, methods in specification["paths"].items():
        for method, operation in methods.items():
            token = "optional" if {} in operation["security"] else "needed"
            summary = re.sub(r"\s+", " ", operation["summary"])
            by_topic[operation["tags"][0]].append((f"`{method.upper()} {path}`", token, summary))
    yield "# HTTP routes"
    yield (
        "`/openapi.json` has every parameter and response. [Reference](reference.md) says what all "
        "routes\nshare, and which need an administrator."
    )
    for topic, rows in sorted(by_topic.items()):
        yield f"## {topic.capitalize().replace('Iiif', 'IIIF')}"
        yield format_table(["Route", "Token", "Description"], rows)


if __name__ == "__main__":
    output_directory = Path(sys.argv[1]) if len(sys.argv) > 1 else DOCS_DIRECTORY
    pages = {"commands": render_commands, "settings": render_settings, "routes": render_routes}
    for name, render_page in pages.items():
        (output_directory / f"{name}.md").write_text("\n\n".join([NOTICE, *render_page()]) + "\n")
