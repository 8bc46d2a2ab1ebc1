"""User-facing errors. Each message states the subject, the cause and the next step."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from pydantic import ValidationError

NextAction = Literal[
    "list_jobs",
    "list_sources",
    "list_plugins",
    "list_labels",
    "list_reviews",
    "list_texts",
    "list_reviewers",
    "list_models",
    "enrich_source",
    "enrich_with_plugin",
    "apply_plugin",
    "train_model",
    "review_tags",
    "create_clusters",
    "draw_audit",
    "draw_sample",
    "review_sample",
    "set_vouched_policy",
]


@dataclass(frozen=True, slots=True)
class NextStep:
    """An action that resolves an error. The CLI, the API and the pages each render it their way."""

    action: NextAction
    subject: str = ""
    """The plugin, source, model or tag that the action applies to."""


class LimnerError(Exception):
    """A failure whose message is meant for the user. `str(error)` excludes `next_step`."""

    def __init__(self, *args: object, next_step: NextStep | None = None) -> None:
        super().__init__(*args)
        self.next_step = next_step


class UsageError(LimnerError):
    """The command, request or settings are invalid, so a retry will not help."""


class NotFoundError(UsageError):
    """The resource does not exist, or is not visible to the caller."""


class ResourceGoneError(NotFoundError):
    """The resource was public and has been withdrawn."""


class ConflictError(UsageError):
    """The resource has changed since the caller read it."""


class ForbiddenError(UsageError):
    """The caller's role does not permit the operation."""


class SourceError(LimnerError):
    """A manifest, collection or image cannot be fetched or parsed."""


class ServerBusyError(LimnerError):
    """Too many costly requests are running or waiting. A later retry may succeed."""

    def __init__(self) -> None:
        super().__init__("The server is busy with requests of this kind. Try again shortly.")


class PluginError(LimnerError):
    """A plugin cannot be imported or loaded, or violates the plugin contract."""


class StorageError(LimnerError):
    """The database or the image cache cannot be used."""


class ServiceUnavailableError(StorageError):
    """A server that Limner depends on does not respond. A later retry may succeed."""


def format_error(error: BaseException) -> str:
    """Format any exception as one line.

    Exceptions from other libraries are prefixed with their type, since many have no message.
    """
    if isinstance(error, LimnerError):
        return str(error)
    message = " ".join(str(error).split())
    return f"{type(error).__name__}: {message}".removesuffix(": ")


def format_validation_error(error: "ValidationError") -> str:
    """List each invalid field with its error. Values are omitted, since they may be secrets."""
    messages = []
    for detail in error.errors():
        field_path = ".".join(map(str, detail["loc"])) or "the content"
        if detail["type"] == "extra_forbidden":
            message = "unknown key"
        else:
            message = detail["msg"].removeprefix("Value error, ")
        messages.append(f"{field_path}: {message}")
    return "; ".join(messages)
