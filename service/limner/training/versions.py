"""Lists, activates, exports and imports the versions of trained models."""

import io
import zipfile
from datetime import datetime
from typing import IO

import numpy as np
from pydantic import BaseModel, ValidationError
from sqlalchemy import Connection

from limner import limits
from limner.application import Application
from limner.defaults import DEFAULT_ENCODER
from limner.errors import UsageError, format_error, format_validation_error
from limner.ml.stored_model import ModelCard, StoredModel
from limner.ml.trained_plugins import build_plugin_class, load_attention_model
from limner.pipeline.executor import PluginExecutor
from limner.sdk import Batch, Finding, Patches, PictureInfo, Plugin, Vector
from limner.sdk.prompt_vectors import embed_prompts
from limner.sdk.validation import get_pixels_need
from limner.store import models, source_registry
from limner.store.models import VersionSummary
from limner.training.config import (
    find_patch_classifier,
    get_feature_plugin_name,
    validate_model_name,
)
from limner.training.evaluation import Evaluation
from limner.training.features import resolve_plugin
from limner.training.reports import render_model_card
from limner.training.train import save_version

_ARCHIVE_FORMAT = 1
_METADATA_FILE_NAME = "model.json"
_WEIGHTS_FILE_NAME = "weights.safetensors"


class VersionView(BaseModel):
    """A summary of one version of a trained model."""

    name: str
    version: int
    in_use: bool
    method: str
    taught_by: str
    description: str
    created: datetime
    labels: list[str]
    examples: dict[str, int]
    multi_label: bool
    accuracy: float | None
    macro_f1: float | None


class _ArchiveHeader(BaseModel):
    format: int


class _ArchiveMetadata(_ArchiveHeader):
    card: ModelCard
    evaluation: Evaluation | None


def build_version_view(connection: Connection, version: VersionSummary) -> VersionView:
    """Summarize a version's card and stored evaluation."""
    card = version.summary
    evaluation = models.load_evaluation(connection, version.id) or {}
    return VersionView(
        name=card.name,
        version=version.version,
        in_use=version.active,
        method=card.method,
        taught_by=card.taught_by,
        description=card.description,
        created=card.created,
        labels=version.slugs,
        examples=card.examples,
        multi_label=card.multi_label,
        accuracy=evaluation.get("accuracy"),
        macro_f1=evaluation.get("macro_f1"),
    )


def load_evaluation(connection: Connection, version: VersionSummary) -> Evaluation | None:
    """Return the evaluation that was stored with `version`, if any."""
    evaluation_json = models.load_evaluation(connection, version.id)
    return Evaluation.model_validate(evaluation_json) if evaluation_json else None


def activate_version(application: Application, name: str, number: int | None) -> VersionView | None:
    """Activate version `number`, by default the one before the active version.

    Version 0 deactivates the trained model, and returns None.
    """
    is_installed = application.registry.create_untrained_plugin(name) is not None
    with application.database.write() as connection:
        # `find_version` raises if the model or the version does not exist.
        models.find_version(connection, name, 1)
        if number is None:
            number = models.find_version(connection, name).version - 1
        if number:
            models.find_version(connection, name, number)
        models.activate_version(connection, name, number)
        if number:
            return build_version_view(connection, models.find_version(connection, name))
        if not is_installed:
            # No plugin has this name any more, so the next sync must not request it.
            source_registry.replace_plugin(connection, name, DEFAULT_ENCODER)
        return None


def export_model(connection: Connection, name: str, number: int | None) -> bytes:
    """Return a zip archive of a version. It contains no picture, picture ID or URL."""
    version = models.find_version(connection, name, number)
    evaluation = load_evaluation(connection, version)
    if evaluation:
        evaluation.mistakes = []
        evaluation.warnings = []
        if evaluation.attribution:
            evaluation.attribution.points = []
            evaluation.attribution.clusters = []
    metadata = _ArchiveMetadata(format=_ARCHIVE_FORMAT, card=version.card, evaluation=evaluation)
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("README.md", render_model_card(version, evaluation))
        archive.writestr(_METADATA_FILE_NAME, metadata.model_dump_json(), zipfile.ZIP_DEFLATED, 1)
        archive.writestr(_WEIGHTS_FILE_NAME, models.load_weights(connection, version.id))
    return buffer.getvalue()


def import_model(application: Application, file: IO[bytes], name: str | None) -> VersionView:
    """Store an exported model, after checking that it runs on this installation's features.

    Without `name`, the model keeps its name, which must be unused.
    """
    metadata, weights = _read_archive(file)
    card = metadata.card.model_copy(update={"name": name or metadata.card.name})
    with application.database.read() as connection:
        used_names = {*application.registry.names, *models.list_model_names(connection)}
    if card.name in used_names and not name:
        raise UsageError(
            f"There is already a plugin {card.name}. Set `name` to a new name, or to {card.name} "
            "to make this its next version."
        )
    validate_model_name(application, card.name)
    _verify_model(application, StoredModel(card, 0, "", lambda: weights))
    evaluation = metadata.evaluation
    if evaluation:
        evaluation.plugin = card.name
        evaluation.mistakes = []
        evaluation.attribution = None
        evaluation.warnings = ["It was measured on another institution's pictures, not on these."]
    version = save_version(
        application, card, weights, evaluation, keeps_concepts=card.vocabulary.multi_label
    )
    with application.database.read() as connection:
        return build_version_view(connection, version)


def _read_archive(file: IO[bytes]) -> tuple[_ArchiveMetadata, bytes]:
    """Return the metadata and the weights of an exported model."""
    try:
        with zipfile.ZipFile(file) as archive:
            metadata_json = _read_member(archive, _METADATA_FILE_NAME, limits.MAX_MODEL_CARD_BYTES)
            weights = _read_member(archive, _WEIGHTS_FILE_NAME, limits.MAX_MODEL_BYTES)
        if _ArchiveHeader.model_validate_json(metadata_json).format > _ARCHIVE_FORMAT:
            raise UsageError("This model was exported by a newer Limner. Upgrade Limner.")
        return _ArchiveMetadata.model_validate_json(metadata_json), weights
    except UsageError:
        raise
    except ValidationError as error:
        cause = format_validation_error(error)[:300]
    # A damaged archive can raise many types of exception.
    except Exception as error:
        cause = format_error(error)[:300]
    raise UsageError(f"This file is not a model exported by Limner ({cause}).")


def _read_member(archive: zipfile.ZipFile, name: str, max_bytes: int) -> bytes:
    if archive.getinfo(name).file_size > max_bytes:
        raise UsageError(f"The model's {name} is larger than the limit of {max_bytes // 2**20} MB.")
    with archive.open(name) as member:
        return member.read(max_bytes)


def _verify_model(application: Application, model: StoredModel) -> None:
    """Raise UsageError unless the model matches its feature plugin and runs on a dummy input."""
    import torch

    card = model.card
    executor = PluginExecutor(application.settings.device)
    feature_plugin = resolve_plugin(application, get_feature_plugin_name(application, card.name))
    is_patch_classifier = find_patch_classifier(application, card.name) is not None
    if (card.method == "attention") != is_patch_classifier:
        raise UsageError(
            f"A model with the method {card.method} cannot be named {card.name}. "
            "Choose another `name`."
        )
    if (card.examples or card.built_on) and card.built_on != {
        feature_plugin.name: feature_plugin.fingerprint
    }:
        raise UsageError(
            f"This model was trained on {card.base_model}, with other vectors than this "
            "installation's. Set the same encoder, or train your own."
        )
    try:
        plugin = build_plugin_class(model)()
        plugin.upstream = {feature_plugin.name: feature_plugin}
        images = []
        if pixels := get_pixels_need(plugin):
            size = pixels.compute_size(1, 1)
            images.append(torch.zeros(3, *size, dtype=torch.uint8, device=executor.device))
        outputs = {feature_plugin.name: [[_build_dummy_input(feature_plugin, model)]]}
        executor.run_plugin(plugin, Batch([PictureInfo("dummy")], images, outputs))
    except Exception as error:
        raise UsageError(
            f"This model is damaged, and does not run ({format_error(error)[:300]})."
        ) from error


def _build_dummy_input(feature_plugin: Plugin, model: StoredModel) -> Finding:
    if model.card.method != "attention":
        return Vector(embed_prompts(feature_plugin, ["a picture"], ["{}"])[0])
    center = load_attention_model(model.load_arrays()).center
    whole_page = np.array([[0, 0, 1, 1]], np.float32)
    return Patches(whole_page, center[None], center[None], center).finding()
