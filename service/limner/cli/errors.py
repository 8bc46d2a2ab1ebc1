"""Renders errors and warnings in the terms of the command line: flags, commands and exit status."""

import re
from collections.abc import Mapping
from contextvars import ContextVar
from typing import Any

from typer.core import TyperCommand, TyperOption

from limner.errors import LimnerError, NextAction, PluginError, UsageError

EXIT_FAILURE = 1
EXIT_USAGE = 2
EXIT_INTERRUPTED = 130

NEXT_STEP_TEMPLATES: dict[NextAction, str] = {
    "list_jobs": "`limner status` lists the jobs.",
    "list_sources": "`limner sources` lists the sources.",
    "list_plugins": "`limner plugins` lists the plugins.",
    "list_labels": "`limner plugins {subject}` lists the labels.",
    "list_reviews": "`limner review log` lists the reviews.",
    "list_texts": "`limner review texts {subject}` lists its texts.",
    "list_reviewers": "`limner reviewers list` lists the reviewers.",
    "list_models": "`limner models list` lists the models and their versions.",
    "enrich_source": "Run `limner enrich {subject}`.",
    "enrich_with_plugin": "Run `limner enrich SOURCE --plugins {subject}`.",
    "apply_plugin": "Run `limner apply {subject}`.",
    "train_model": "Run `limner train {subject}`.",
    "review_tags": "`limner review queue uncertain {subject}` lists tags to review.",
    "create_clusters": "`limner cluster` creates them.",
    "draw_audit": "`limner audit {subject}` draws one.",
    "draw_sample": "`limner precision draw {subject}` draws one.",
    "review_sample": "`limner review queue sample {subject}` lists them.",
    "set_vouched_policy": "Run `limner policy {subject} --publish vouched` first.",
}

_QUOTED_PARAMETER = re.compile(r"`([a-z_]+)`")
_flags_by_parameter = ContextVar[Mapping[str, str]]("flags_by_parameter")


class Command(TyperCommand):
    """A command that records its options, so that messages can refer to them by their flags."""

    def invoke(self, ctx: Any) -> Any:
        """Record the flag of each option under its parameter name and its own spelling, and run."""
        flags = {}
        for option in self.params:
            if isinstance(option, TyperOption):
                flag = option.opts[0]
                flags[flag.removeprefix("--").replace("-", "_")] = flag
                flags[option.name or flag] = flag
        # It is not reset afterwards, since errors are rendered when the command has ended.
        _flags_by_parameter.set(flags)
        return super().invoke(ctx)


def render_parameters(message: str) -> str:
    """Replace each `parameter` that is an option of the running command by its flag."""
    flags = _flags_by_parameter.get({})
    return _QUOTED_PARAMETER.sub(lambda match: flags.get(match[1], match[0]), message)


def render_error(error: LimnerError | OSError) -> str:
    """Return the message of `error`, followed by the command that is its next step."""
    if isinstance(error, OSError):
        path = f" {error.filename}" if error.filename else ""
        return f"Cannot read or write{path}: {error.strerror}. Check the path and free space."
    message = render_parameters(str(error))
    if error.next_step is None:
        return message
    placeholder = "SOURCE" if error.next_step.action == "enrich_source" else "NAME"
    template = NEXT_STEP_TEMPLATES[error.next_step.action]
    return f"{message} {template.format(subject=error.next_step.subject or placeholder)}"


def get_exit_status(error: LimnerError | OSError) -> int:
    """Return the exit status of a command that raised `error`."""
    return EXIT_USAGE if isinstance(error, UsageError | PluginError) else EXIT_FAILURE
