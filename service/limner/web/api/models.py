"""The routes for trained models. Only an administrator may write."""

import shutil
import tempfile
import time
from pathlib import Path
from typing import Annotated, Any

from flask import Blueprint, Response, request
from pydantic import BaseModel, ConfigDict, Field

from limner import limits
from limner.errors import NotFoundError, UsageError
from limner.operations import models as model_operations
from limner.operations.jobs import submit_apply_job
from limner.operations.names import normalize_plugin_name
from limner.publish.schemas import JobView
from limner.sdk.slugs import make_slug
from limner.sdk.vocabulary import Vocabulary
from limner.sdk.vocabulary_files import FileFormat, ParsedVocabulary, parse_label_list
from limner.store import models
from limner.training import versions
from limner.training.config import ExampleSource, TrainingConfig
from limner.training.evaluation import Evaluation
from limner.training.label_files import LabelRow
from limner.training.reports import render_evaluation_report
from limner.training.train import Trained
from limner.training.versions import VersionView
from limner.web.api.jobs import build_accepted_response
from limner.web.context import get_application, read_database, require_administrator_to_write
from limner.web.openapi import accept_file_body, document_route, require_json
from limner.web.queries import Name
from limner.web.responses import build_report_response

model_routes = Blueprint("models", __name__, url_prefix="/api/v1/models")
model_routes.before_request(require_administrator_to_write)
model_routes.before_request(require_json)

VersionNumber = Annotated[int, Field(ge=0, le=10**9)]
MultiLabel = Annotated[
    bool | None, Field(description="By default true for a thesaurus or a long list of labels.")
]
Description = Annotated[str, Field(max_length=limits.MAX_NOTE_CHARACTERS)]


class GivenExample(BaseModel):
    """A picture with its labels."""

    model_config = ConfigDict(extra="forbid")

    picture: Name = Field(description="An enriched picture, canvas or manifest.")
    labels: Annotated[list[Name], Field(min_length=1)]
    book: Name | None = None


class Examples(BaseModel):
    """Labelled pictures."""

    model_config = ConfigDict(extra="forbid")

    examples: list[GivenExample] = []

    def to_label_rows(self) -> list[LabelRow]:
        """Convert the examples to the rows of a label file."""
        return [
            LabelRow(f"example {number}", example.picture, example.labels, example.book)
            for number, example in enumerate(self.examples, 1)
        ]


class NewEvaluation(Examples):
    """An evaluation request."""

    from_reviews: bool = Field(default=False, description="Use the reviews instead of `examples`.")


class NewModel(Examples):
    """A training request."""

    name: str
    vocabulary: list[Name] | Vocabulary | None = None
    from_metadata: list[Name] = []
    aliases: dict[Name, Name] = {}
    source: Name | None = None
    from_reviews: bool = False
    refit: bool = False
    multi_label: MultiLabel = None
    min_examples: Annotated[int, Field(ge=1)] | None = None
    description: Description = ""


class VocabularyUpload(BaseModel):
    """The parameters of a training from a vocabulary file."""

    format: FileFormat
    multi_label: MultiLabel = None
    from_reviews: bool = False
    description: Description = ""
    timeout: Annotated[float, Field(ge=0, le=86_400)] = Field(
        default=40, description="The seconds after which the embedding of the labels pauses."
    )


class VocabularyProgress(BaseModel):
    """The state of a training from a vocabulary file."""

    remaining_text_count: int = Field(description="Repeat the request until this is 0.")
    model: Trained | None


class _EmbeddingPausedError(Exception):
    def __init__(self, remaining_text_count: int) -> None:
        self.remaining_text_count = remaining_text_count


class Which(BaseModel):
    """Selects a model version."""

    version: VersionNumber | None = Field(
        default=None, description="By default the active version."
    )


class Rollback(BaseModel):
    """The version to activate."""

    model_config = ConfigDict(extra="forbid")

    version: VersionNumber | None = Field(
        default=None, description="By default the previous version; 0 for none."
    )


class Rename(BaseModel):
    """The name of an imported model, by default its exported name."""

    name: str = ""


class VersionList(BaseModel):
    """A list of model versions."""

    items: list[VersionView]


@model_routes.get("")
@document_route(VersionList, requires_token=True, tag="models")
def list_models() -> VersionList:
    """List every version of every trained model."""
    with read_database() as connection:
        return VersionList(
            items=[
                versions.build_version_view(connection, version)
                for version in models.list_versions(connection)
            ]
        )


@model_routes.post("")
@document_route(Trained, status=201, requires_token=True, tag="models")
def train_model(json: NewModel) -> tuple[Trained, int]:
    """Train a linear head on enriched pictures. The response waits for it, some seconds."""
    config = TrainingConfig(json.name, None, json.min_examples, json.description)
    config = config.with_vocabulary(_parse_vocabulary(json.vocabulary))
    source = ExampleSource(
        label_rows=json.to_label_rows(),
        metadata_fields=json.from_metadata,
        aliases={make_slug(alias): label for alias, label in json.aliases.items()},
        source=json.source,
        from_reviews=json.from_reviews,
        refit=json.refit,
        multi_label=json.multi_label,
    )
    return model_operations.train_model(get_application(), config, source), 201


@model_routes.post("/<name>/vocabulary")
@accept_file_body(limits.MAX_VOCABULARY_BYTES)
@document_route(VocabularyProgress, requires_token=True, tag="models")
def train_from_vocabulary(name: str, query: VocabularyUpload) -> VocabularyProgress:
    """Train from a thesaurus or another vocabulary file, which is the body."""
    application = get_application()
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory) / "vocabulary"
        with path.open("wb") as file:
            shutil.copyfileobj(request.stream, file)
        parsed = model_operations.read_vocabulary(
            application, name, path, query.format, "in the request"
        )
    config = TrainingConfig(name, description=query.description).with_vocabulary(parsed)
    source = ExampleSource(from_reviews=query.from_reviews, multi_label=query.multi_label)
    deadline = time.monotonic() + query.timeout

    def pause_after_deadline(done_count: int, total_count: int) -> None:
        if 0 < done_count < total_count and time.monotonic() > deadline:
            raise _EmbeddingPausedError(total_count - done_count)

    try:
        model = model_operations.train_model(
            application, config, source, report_embedding=pause_after_deadline
        )
    except _EmbeddingPausedError as pause:
        return VocabularyProgress(remaining_text_count=pause.remaining_text_count, model=None)
    return VocabularyProgress(remaining_text_count=0, model=model)


@model_routes.post("/<name>/evaluate")
@document_route(Evaluation, requires_token=True, tag="models")
def evaluate_model(name: str, json: NewEvaluation) -> Evaluation:
    """Evaluate any tagging plugin on these pictures. Its predictions are not stored."""
    if json.from_reviews and json.examples:
        raise UsageError("Give either `examples` or `from_reviews`, not both.")
    if json.from_reviews:
        return model_operations.evaluate_model_on_reviews(get_application(), name)
    return model_operations.evaluate_model(get_application(), name, json.to_label_rows())


@model_routes.post("/<name>/apply")
@document_route(JobView, status=202, requires_token=True, tag="models")
def apply_model(name: str) -> Any:
    """Submit a job that runs the plugin on every stored picture."""
    return build_accepted_response(submit_apply_job(get_application(), [name]))


@model_routes.post("/<name>/rollback")
@document_route(VersionList, requires_token=True, tag="models")
def roll_back_model(name: str, json: Rollback) -> VersionList:
    """Activate another version. The response lists it, or is empty if none is active."""
    active_version = model_operations.roll_back_model(get_application(), name, json.version)
    return VersionList(items=[active_version] if active_version else [])


@model_routes.get("/<name>/evaluation")
@document_route(Evaluation, requires_token=True, tag="models")
def get_evaluation(name: str, query: Which) -> Evaluation:
    """Get the evaluation recorded when the model was trained."""
    return _load_evaluation(name, query.version)


@model_routes.get("/<name>/report")
@document_route(requires_token=True, tag="models")
def get_report(name: str, query: Which) -> Response:
    """Get the evaluation as HTML, with plots and the worst misclassifications."""
    return build_report_response(
        render_evaluation_report(get_application(), _load_evaluation(name, query.version))
    )


@model_routes.get("/<name>/export")
@document_route(requires_token=True, tag="models")
def export_model(name: str, query: Which) -> Response:
    """Get the model and its card as a zip file."""
    with read_database() as connection:
        return Response(
            versions.export_model(connection, normalize_plugin_name(name), query.version),
            mimetype="application/zip",
        )


@model_routes.post("/import")
@accept_file_body(limits.MAX_MODEL_BYTES + limits.MAX_MODEL_CARD_BYTES)
@document_route(VersionView, requires_token=True, tag="models")
def import_model(query: Rename) -> VersionView:
    """Install an exported model. The body is the zip file."""
    with tempfile.TemporaryFile() as file:
        shutil.copyfileobj(request.stream, file)
        return model_operations.import_model(get_application(), file, query.name or None)


def _parse_vocabulary(vocabulary: list[str] | Vocabulary | None) -> ParsedVocabulary | None:
    if not isinstance(vocabulary, list):
        return ParsedVocabulary(vocabulary) if vocabulary else None
    try:
        return parse_label_list(vocabulary)
    except ValueError as error:
        raise UsageError(f"Bad request: vocabulary: {error}.") from error


def _load_evaluation(name: str, version_number: int | None) -> Evaluation:
    with read_database() as connection:
        version = models.find_version(connection, normalize_plugin_name(name), version_number)
        evaluation = versions.load_evaluation(connection, version)
    if not evaluation:
        raise NotFoundError(f"{name} had too few examples to be measured when it was trained.")
    return evaluation
