"""The commands `limner train`, `evaluate` and `apply`."""

import sys
from collections.abc import Sequence
from contextlib import nullcontext, redirect_stdout
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from limner.cli.arguments import resolve_stored_name
from limner.cli.console import (
    JsonOption,
    open_application,
    print_json,
    print_message,
    print_warnings,
)
from limner.cli.evaluation_output import print_evaluation, print_example_counts, write_report
from limner.cli.filters import SourceOption
from limner.cli.status import print_job
from limner.errors import UsageError

if TYPE_CHECKING:
    from limner.application import Application
    from limner.training.config import FineTuningConfig
    from limner.training.label_files import LabelRow
    from limner.training.train import Trained

PluginNameArgument = Annotated[str, typer.Argument(help="The plugin's name, such as boats.")]
ReportOption = Annotated[
    Path | None,
    typer.Option(
        dir_okay=False,
        metavar="FILE.html",
        help="The report, with its JSON beside it. By default in the data directory.",
    ),
]
_LABELS_OPTION = typer.Option(
    "--labels",
    exists=True,
    metavar="FILE",
    help="A table with the columns file and label, or a directory with a subdirectory per label.",
)
ColumnOption = Annotated[
    list[str] | None,
    typer.Option(
        metavar="FIELD=HEADER",
        help="The labels file's header for a field, as in label=Motiv. Repeat it for each field.",
    ),
]


def train_model(
    name: PluginNameArgument,
    examples: Annotated[Path | None, _LABELS_OPTION] = None,
    column: ColumnOption = None,
    from_metadata: Annotated[
        list[str] | None,
        typer.Option("--from-metadata", metavar="FIELD", help="Repeat it to allow several names."),
    ] = None,
    from_reviews: Annotated[
        bool,
        typer.Option("--from-reviews", help="The reviews of its tags, and its earlier examples."),
    ] = False,
    refit: Annotated[
        bool, typer.Option("--refit", help="The same examples again, as after a change of encoder.")
    ] = False,
    vocabulary: Annotated[
        Path | None,
        typer.Option(
            exists=True,
            dir_okay=False,
            metavar="FILE",
            help="A SKOS thesaurus, a table, a label on each line, or YAML. Needs no examples.",
        ),
    ] = None,
    aliases: Annotated[
        Path | None,
        typer.Option(
            exists=True,
            dir_okay=False,
            metavar="FILE.csv",
            help="For metadata: the columns alias and label.",
        ),
    ] = None,
    source: SourceOption = None,
    multi_label: Annotated[
        bool | None,
        typer.Option(
            "--multi-label/--no-multi-label",
            help="A picture may have several labels. The default for a thesaurus or a long list.",
        ),
    ] = None,
    min_examples: Annotated[
        int | None,
        typer.Option("--min-examples", min=1, metavar="N", help="Leave out labels with fewer."),
    ] = None,
    description: Annotated[str, typer.Option(help="What it is for, for its model card.")] = "",
    method: Annotated[
        Literal["head", "finetune"], typer.Option(help="A head takes seconds; try that first.")
    ] = "head",
    backbone: Annotated[
        str | None, typer.Option(metavar="NAME", help="To fine-tune: a timm model or a path.")
    ] = None,
    epochs: Annotated[
        int | None, typer.Option(min=1, help="To fine-tune: the maximum epoch count.")
    ] = None,
    learning_rate: Annotated[
        float | None, typer.Option(min=0, max=1, help="To fine-tune: the peak rate.")
    ] = None,
    flip: Annotated[
        bool | None, typer.Option("--flip/--no-flip", help="To fine-tune: mirror the examples.")
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Count the examples, and stop.")
    ] = False,
    then_apply: Annotated[
        bool, typer.Option("--apply", help="Then tag every stored picture.")
    ] = False,
    report: ReportOption = None,
    as_json: JsonOption = False,
) -> None:
    """Train and evaluate a classifier, and make it the plugin NAME."""
    from limner.cli.progress import show_embedding_progress, show_job_progress
    from limner.operations import models
    from limner.operations.names import normalize_plugin_name
    from limner.training.config import ExampleSource, TrainingConfig
    from limner.training.label_files import read_aliases

    fine_tuning = _build_fine_tuning_config(
        method, backbone=backbone, epochs=epochs, learning_rate=learning_rate, flip=flip
    )
    example_source = ExampleSource(
        label_rows=_read_labels(examples, column),
        metadata_fields=from_metadata or (),
        aliases=read_aliases(aliases) if aliases else {},
        source=source and resolve_stored_name(source),
        from_reviews=from_reviews,
        refit=refit,
        multi_label=multi_label,
    )
    application = open_application(create=True, new_model_name=normalize_plugin_name(name))
    config = TrainingConfig(
        name=name,
        min_examples=min_examples,
        description=description,
        fine_tuning=fine_tuning,
    ).with_vocabulary(models.read_vocabulary(application, name, vocabulary) if vocabulary else None)
    progress = partial(show_job_progress, application)
    if dry_run:
        preview = models.preview_training(application, config, example_source, progress=progress)
        print_example_counts(preview, as_json)
        return
    # Before the labels are embedded, which can take an hour.
    print_warnings(config.vocabulary_warnings)
    with show_embedding_progress() as report_embedding:
        model = models.train_model(
            application,
            config,
            example_source,
            progress=progress,
            report_progress=print_message,
            report_embedding=report_embedding,
        )
    _print_trained_model(application, model, report, as_json)
    print_warnings(text for text in model.warnings if text not in config.vocabulary_warnings)
    if not then_apply:
        print_message(f"`limner apply {model.name}` tags the stored pictures with it.")
        if not model.example_count:
            print_message(f"`limner audit {model.name}` then measures its tags.")
        return
    # With --json, standard output must hold only the JSON of the training.
    with redirect_stdout(sys.stderr) if as_json else nullcontext():
        has_failures = _apply_plugins(application, [model.name], [], as_json=False)
    raise typer.Exit(1 if has_failures else 0)


def evaluate_model(
    name: PluginNameArgument,
    examples: Annotated[Path | None, _LABELS_OPTION] = None,
    column: ColumnOption = None,
    from_reviews: Annotated[
        bool, typer.Option("--from-reviews", help="Use the review decisions about its tags.")
    ] = False,
    report: ReportOption = None,
    as_json: JsonOption = False,
) -> None:
    """Evaluate a plugin on labelled pictures or on reviews. Its predictions are not stored."""
    from limner.cli.progress import show_job_progress
    from limner.operations import models

    if from_reviews == (examples is not None):
        raise UsageError("Give exactly one of --labels and --from-reviews.")
    label_rows = _read_labels(examples, column) or []
    application = open_application(create=not from_reviews)
    progress = partial(show_job_progress, application)
    if from_reviews:
        evaluation = models.evaluate_model_on_reviews(application, name, progress=progress)
    else:
        evaluation = models.evaluate_model(application, name, label_rows, progress=progress)
    if as_json:
        print_json(evaluation)
    else:
        print_evaluation(evaluation)
    print_warnings(evaluation.warnings)
    report_name = f"{evaluation.plugin}-on-{examples.resolve().stem if examples else 'reviews'}"
    write_report(application, evaluation, report, report_name)


def apply_plugins(
    names: Annotated[list[str], typer.Argument(help="Plugins.")],
    source: SourceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Run plugins on the stored pictures, and with every later sync. No source is read."""
    sources = [resolve_stored_name(source)] if source else []
    has_failures = _apply_plugins(open_application(), names, sources, as_json=as_json)
    raise typer.Exit(1 if has_failures else 0)


def _read_labels(path: Path | None, columns: Sequence[str] | None) -> "list[LabelRow] | None":
    """Read the labels at `path`, if it is given, and print what was omitted."""
    from limner.training.label_files import read_label_rows

    if columns and (path is None or path.is_dir()):
        raise UsageError("--column needs a table as --labels.")
    if path is None:
        return None
    return read_label_rows(path, columns or (), report_notices=print_warnings)


def _apply_plugins(
    application: "Application", names: Sequence[str], sources: Sequence[str], *, as_json: bool
) -> bool:
    """Run and print the job, and return whether anything in it failed."""
    from limner.cli.progress import show_job_progress
    from limner.operations.jobs import run_apply_job

    progress = partial(show_job_progress, application)
    job = run_apply_job(application, names, sources, progress=progress)
    return print_job(application, job, as_json)


def _build_fine_tuning_config(method: str, **options: Any) -> "FineTuningConfig | None":
    from limner.training.config import FineTuningConfig

    given_options = {name: value for name, value in options.items() if value is not None}
    if method == "finetune":
        return FineTuningConfig(**given_options)
    if given_options:
        raise UsageError(f"--{min(given_options).replace('_', '-')} is for --method finetune.")
    return None


def _print_trained_model(
    application: "Application", model: "Trained", report_path: Path | None, as_json: bool
) -> None:
    if as_json:
        print_json(model)
    else:
        origin = f"{model.example_count:,} examples" if model.example_count else "its vocabulary"
        print(f"Version {model.version} of {model.name} is trained, from {origin}.")
        if not model.evaluation:
            print(f"Labels: {model.label_count:,}")
    if model.evaluation:
        if not as_json:
            print_evaluation(model.evaluation)
        write_report(application, model.evaluation, report_path, f"{model.name}-{model.version}")
