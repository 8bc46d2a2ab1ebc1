"""How the command line reports errors."""

import re
import shlex
from typing import get_args

import pytest
import typer

from limner.cli import app
from limner.cli.errors import NEXT_STEP_TEMPLATES, render_error
from limner.errors import NextAction, NextStep, UsageError


@pytest.mark.parametrize(
    ("arguments", "settings", "message"),
    [
        (["enrich", "nowhere"], {}, "no file or (folder|directory) '?nowhere"),
        (["enrich", ".", "--plugins", "sceen"], {}, "Unknown plugin 'sceen'. Choose from"),
        (["enrich", "."], {"host_rat": 1}, "Unknown setting LIMNER_HOST_RAT"),
        (["enrich", "."], {"plugins__embedding__modle": "a"}, "modle: unknown key"),
        (["enrich", "."], {"plugins__embedding__model": "./none"}, "does not exist"),
        (["enrich", ".", "--plugins", "colour"], {"device": "cuda:99"}, "no device cuda:99"),
        (["enrich", "https://name:secret@a.test"], {}, "(holds|contains) a password"),
        (["status"], {}, "no Limner data"),
        (["search"], {}, "Say what to search for"),
    ],
)
def test_usage_error_states_its_cause(limner, arguments, settings, message):
    limner.update_settings(**settings)

    result = limner.run_command(*arguments, status=2)

    assert re.search(message, result.stderr)
    assert "secret" not in result.stderr
    assert result.stdout == ""


def test_parameter_is_rendered_as_its_flag(limner):
    limner.open_application()

    message = limner.run_command(
        "export", "--format", "iiif", "--out", "site", "--base-url", "ftp://a", status=2
    ).stderr

    assert message.startswith("--base-url must be")


def test_parameter_is_rendered_as_a_flag_with_another_name(limner):
    message = limner.run_command("train", "boats", status=2).stderr

    assert "--labels" in message
    assert "`examples`" not in message


def test_next_step_is_rendered_as_a_command():
    error = UsageError("The tags are outdated.", next_step=NextStep("apply_plugin", "boats"))

    assert render_error(error) == "The tags are outdated. Run `limner apply boats`."


@pytest.mark.parametrize("action", get_args(NextAction))
def test_next_step_names_an_existing_command(action):
    command_line = re.search("`limner (.+)`", NEXT_STEP_TEMPLATES[action])[1]
    arguments = shlex.split(command_line.format(subject="subject"))

    command = typer.main.get_command(app)
    while hasattr(command, "commands") and arguments:
        command = command.commands[arguments.pop(0)]

    _, unparsed_arguments, _ = command.make_parser(typer.Context(command)).parse_args(arguments)
    assert unparsed_arguments == []
