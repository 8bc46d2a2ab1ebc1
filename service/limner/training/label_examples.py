"""Builds training examples from the rows of a labels file or an API request."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from limner.application import Application
from limner.defaults import DEFAULT_ENCODER
from limner.errors import UsageError
from limner.http.address_guard import is_url
from limner.ml.metrics import NONE_LABEL
from limner.sdk.slugs import SlugRegistry
from limner.sources.file_types import READABLE_SUFFIXES
from limner.store.jobs import JobRequest
from limner.store.lookup import find_pictures, is_uid
from limner.store.models import TrainingExample
from limner.training.examples import JobRunner, LabeledExamples
from limner.training.label_files import LabelRow

_MAX_ROWS_IN_ERROR = 5


@dataclass(frozen=True, slots=True)
class _LabelSet:
    """The slugs that one or more rows assign to a picture, and the first of those rows."""

    row: LabelRow
    slugs: frozenset[str]


def collect_from_labels(
    application: Application,
    rows: Sequence[LabelRow],
    run_job: JobRunner | None,
    feature_plugin_name: str = DEFAULT_ENCODER,
    *,
    multi_label: bool,
    require_two_labels: bool = True,
) -> LabeledExamples:
    """Resolve `rows` to examples, enriching unknown files and URLs with `run_job` if it is given.

    The rows are validated first, so that an invalid file fails before any plugin runs.
    """
    labeled_rows = [row for row in rows if row.labels]
    slug_registry = SlugRegistry()
    labels_by_name: dict[str, _LabelSet] = {}
    for row in labeled_rows:
        label_set = _LabelSet(row, _register_labels(row, slug_registry))
        previous = labels_by_name.get(row.picture_name)
        labels_by_name[row.picture_name] = _merge_labels(previous, label_set, multi_label)
    if require_two_labels and len({label_set.slugs for label_set in labels_by_name.values()}) < 2:
        first_row = labeled_rows[0]
        raise UsageError(
            f"From {first_row.error_location} on, every picture has the label "
            f"{first_row.labels[0]!r}. Add examples of another label, or of the label {NONE_LABEL}."
        )

    distinct_rows = [label_set.row for label_set in labels_by_name.values()]
    ids_by_name = _resolve_pictures(application, distinct_rows, run_job, feature_plugin_name)
    # Different names can refer to the same picture, as a file and its directory do.
    labels_by_id: dict[int, _LabelSet] = {}
    for name, label_set in labels_by_name.items():
        for picture_id in ids_by_name[name]:
            previous = labels_by_id.get(picture_id)
            labels_by_id[picture_id] = _merge_labels(previous, label_set, multi_label)

    examples = [_build_example(*item) for item in labels_by_id.items()]
    labeled = LabeledExamples("labelled examples", examples, slug_registry.names, multi_label)
    unlabeled_rows = [row for row in rows if not row.labels]
    if unlabeled_rows:
        return labeled.with_warnings(
            f"Rows excluded for having no label: {len(unlabeled_rows):,} "
            f"({unlabeled_rows[0].error_location})."
        )
    return labeled


def _build_example(picture_id: int, label_set: _LabelSet) -> TrainingExample:
    row = label_set.row
    return TrainingExample(picture_id, label_set.slugs, None, row.book, row.library, row.year)


def _register_labels(row: LabelRow, slug_registry: SlugRegistry) -> frozenset[str]:
    """Return the slugs of the row's labels. The label `none` gives an empty set."""
    try:
        return frozenset(map(slug_registry.register_label, row.labels)) - {NONE_LABEL}
    except ValueError as error:
        raise UsageError(f"{row.error_location}: {error}. Correct it.") from error


def _merge_labels(previous: _LabelSet | None, current: _LabelSet, multi_label: bool) -> _LabelSet:
    """Combine two label sets of one picture, or raise UsageError if they conflict."""
    row = current.row
    advice = "Correct one, or use `multi_label` if a picture can have several."
    if len(current.slugs) > 1 and not multi_label:
        raise UsageError(
            f"{row.error_location} has the labels {' and '.join(row.labels)}. {advice}"
        )
    if previous is None:
        return current
    # `none` contradicts every other label, even with `multi_label`.
    can_combine = multi_label and previous.slugs and current.slugs
    if previous.slugs != current.slugs and not can_combine:
        raise UsageError(
            f"{row.error_location} labels a picture {'; '.join(row.labels)!r} that "
            f"{previous.row.error_location} labels {'; '.join(previous.row.labels)!r}. {advice}"
        )
    return _LabelSet(previous.row, previous.slugs | current.slugs)


def _resolve_pictures(
    application: Application, rows: Sequence[LabelRow], run_job: JobRunner | None, plugin_name: str
) -> dict[str, list[int]]:
    """Map each row's picture name to picture IDs, enriching those that are not in the store."""
    with application.database.read() as connection:
        ids_by_name = dict(find_pictures(connection, {row.picture_name for row in rows}))
    new_rows = [row for row in rows if row.picture_name not in ids_by_name]
    if not new_rows:
        return ids_by_name
    invalid_rows = [row for row in new_rows if not (run_job and _is_source(row.picture_name))]
    if invalid_rows or not run_job:
        raise _build_unknown_picture_error(invalid_rows, "Correct or remove the row.")

    new_names = [row.picture_name for row in new_rows]
    causes: list[str] = []
    for request in _build_job_requests(new_names, plugin_name):
        causes.extend(run_job(request))
    with application.database.read() as connection:
        ids_by_name.update(find_pictures(connection, set(new_names)))
    failed_rows = [row for row in new_rows if row.picture_name not in ids_by_name]
    if failed_rows:
        advice = causes[0] if causes else "Enrich its source first, or remove the row."
        raise _build_unknown_picture_error(failed_rows, advice)
    return ids_by_name


def _is_source(name: str) -> bool:
    """Return True if `name` is a URL or an existing path, which a job can enrich."""
    # Path.exists raises if the name is too long.
    return not is_uid(name) and (is_url(name) or os.path.exists(name))  # noqa: PTH110


def _build_job_requests(names: Sequence[str], plugin_name: str) -> Iterator[JobRequest]:
    """Yield one job each for the image files and documents, other paths and URLs in `names`."""
    paths = [Path(name) for name in names if not is_url(name)]
    image_paths = [path for path in paths if path.suffix.lower() in READABLE_SUFFIXES]
    other_paths = sorted(set(paths).difference(image_paths))
    urls = [name for name in names if is_url(name)]
    if image_paths:
        # The source is the image's directory, so that enriching it later adds no duplicate.
        directories = sorted({str(path.parent) for path in image_paths})
        yield JobRequest(directories, [plugin_name], typed=True, files=list(map(str, image_paths)))
    if other_paths:
        yield JobRequest(list(map(str, other_paths)), [plugin_name], typed=True)
    if urls:
        # A URL from a file is not trusted like one that the operator typed: no private hosts.
        yield JobRequest(urls, [plugin_name])


def _build_unknown_picture_error(rows: Sequence[LabelRow], advice: str) -> UsageError:
    lines = [
        f"{row.error_location}: there is no picture {row.picture_name[:300]}"
        for row in rows[:_MAX_ROWS_IN_ERROR]
    ]
    if len(rows) > _MAX_ROWS_IN_ERROR:
        lines.append(f"and {len(rows) - _MAX_ROWS_IN_ERROR:,} more rows")
    return UsageError("\n".join([*lines, advice]))
