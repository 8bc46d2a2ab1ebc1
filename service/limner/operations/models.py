"""Trains, evaluates, imports and rolls back models."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import IO

from limner.application import Application
from limner.operations.jobs import ProgressDisplay, run_enrichment
from limner.operations.names import normalize_plugin_name
from limner.sdk.prompt_vectors import EmbeddingProgress, observe_embedding
from limner.sdk.vocabulary_files import FileFormat, ParsedVocabulary, parse_vocabulary_file
from limner.store import jobs
from limner.store.jobs import JobRequest
from limner.store.models import load_known_labels
from limner.training import active_learning, evaluation, label_selection, train, versions
from limner.training.active_learning import NewCategory
from limner.training.config import ExampleSource, TrainingConfig, collect_examples
from limner.training.evaluation import Evaluation
from limner.training.examples import JobRunner
from limner.training.label_files import LabelRow
from limner.training.label_selection import TrainingPreview
from limner.training.review_evaluation import evaluate_on_reviews
from limner.training.train import Trained
from limner.training.versions import VersionView

_MAX_PROBLEM_COUNT = 100


def read_vocabulary(
    app: Application,
    name: str,
    path: Path,
    file_format: FileFormat | None = None,
    display_name: str | None = None,
) -> ParsedVocabulary:
    """Read a vocabulary file for the model `name`, whose concepts keep their slugs."""
    with app.database.read() as connection:
        known_labels = load_known_labels(connection, normalize_plugin_name(name))
    return parse_vocabulary_file(path, known_labels, file_format, display_name)


def train_model(
    app: Application,
    config: TrainingConfig,
    source: ExampleSource,
    *,
    progress: ProgressDisplay | None = None,
    report_progress: Callable[[str], None] = lambda _message: None,
    report_embedding: EmbeddingProgress | None = None,
) -> Trained:
    """Train and evaluate a classifier, and activate it as the next version of its name.

    With `progress`, examples that have no features yet are enriched first, in a job that it
    displays. Without it, they are an error. `report_embedding` receives the progress of embedding
    the labels. If it raises, nothing is stored, and the next training resumes the embedding.
    """
    run_job = _create_job_runner(app, progress)
    config = replace(config, name=normalize_plugin_name(config.name))
    config, examples = collect_examples(app, config, source, run_job=run_job)
    with observe_embedding(report_embedding):
        return train.train_model(
            app, config, examples, run_job=run_job, report_progress=report_progress
        )


def preview_training(
    app: Application,
    config: TrainingConfig,
    source: ExampleSource,
    *,
    progress: ProgressDisplay | None = None,
) -> TrainingPreview:
    """Count the examples that `train_model` would use for each label."""
    run_job = _create_job_runner(app, progress)
    config = replace(config, name=normalize_plugin_name(config.name))
    config, examples = collect_examples(app, config, source, run_job=run_job)
    return label_selection.preview_training(app, config, examples)


def evaluate_model(
    app: Application,
    name: str,
    examples: Sequence[LabelRow],
    *,
    progress: ProgressDisplay | None = None,
) -> Evaluation:
    """Evaluate a plugin on labelled pictures, without storing its predictions.

    `progress` has the same effect as in `train_model`.
    """
    run_job = _create_job_runner(app, progress)
    return evaluation.evaluate_plugin(app, normalize_plugin_name(name), examples, run_job)


def evaluate_model_on_reviews(
    app: Application, name: str, *, progress: ProgressDisplay | None = None
) -> Evaluation:
    """Evaluate a plugin on the review decisions about its tags, and report their bias."""
    run_job = _create_job_runner(app, progress)
    return evaluate_on_reviews(app, normalize_plugin_name(name), run_job)


def roll_back_model(app: Application, name: str, version: int | None) -> VersionView | None:
    """Activate `version`, or by default the previous one. Version 0 deactivates the model."""
    return versions.activate_version(app, normalize_plugin_name(name), version)


def import_model(app: Application, file: IO[bytes], name: str | None) -> VersionView:
    """Install an exported model under `name`, or by default under its own name."""
    return versions.import_model(app, file, normalize_plugin_name(name) if name else None)


def create_category(app: Application, title: str) -> NewCategory:
    """Create a classifier with the single label `title`, to be trained from reviews."""
    return active_learning.create_category(app, title)


def _create_job_runner(app: Application, progress: ProgressDisplay | None) -> JobRunner | None:
    """Create the callback that runs an enrichment job and returns the causes of its problems."""
    if progress is None:
        return None

    def run_job(request: JobRequest) -> list[str]:
        job = run_enrichment(app, request, progress=progress)
        with app.database.read() as connection:
            problems = jobs.read_problems(connection, job.id, limit=_MAX_PROBLEM_COUNT)
            return [problem.cause for _, problem in problems if problem.outcome != "notice"]

    return run_job
