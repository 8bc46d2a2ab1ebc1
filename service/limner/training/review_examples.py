"""Builds training examples from review decisions."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from sqlalchemy import Connection, select

from limner.errors import NextStep, UsageError
from limner.store.bulk import is_in_integers
from limner.store.models import TrainingExample
from limner.store.tables import labels, plugins
from limner.store.verdicts import load_verdicts
from limner.training.examples import REVIEWS_ORIGIN, LabeledExamples


def collect_from_reviews(
    connection: Connection,
    plugin_name: str,
    previous_examples: Sequence[TrainingExample],
    *,
    multi_label: bool,
) -> LabeledExamples:
    """Apply the current verdicts on the plugin's tags to `previous_examples`.

    The result is multi-label if `multi_label` is set, if a picture has several accepted labels,
    or if there is only one label.
    """
    plugin_id = connection.scalar(select(plugins.c.id).filter_by(name=plugin_name))
    verdicts = load_verdicts(connection, labels.c.plugin_id == plugin_id)
    if not verdicts:
        raise UsageError(
            f"No tag of {plugin_name} has been reviewed.",
            next_step=NextStep("review_tags", plugin_name),
        )
    is_reviewed = is_in_integers(labels.c.id, {label_id for _, label_id in verdicts})
    query = select(labels.c.id, labels.c.slug, labels.c.names).where(is_reviewed)
    label_rows = {row.id: row for row in connection.execute(query)}
    verdicts_by_picture: dict[int, dict[str, bool]] = defaultdict(dict)
    positive_slugs = {slug for example in previous_examples for slug in example.positive_labels}
    for (picture_id, label_id), is_accepted in verdicts.items():
        slug = label_rows[label_id].slug
        verdicts_by_picture[picture_id][slug] = is_accepted
        if is_accepted:
            positive_slugs.add(slug)
    has_several_accepted = any(
        sum(by_slug.values()) > 1 for by_slug in verdicts_by_picture.values()
    )
    multi_label = multi_label or has_several_accepted or len(positive_slugs) < 2

    examples = {example.picture_id: example for example in previous_examples}
    for picture_id, by_slug in verdicts_by_picture.items():
        example = examples.get(picture_id, TrainingExample(picture_id, frozenset(), frozenset()))
        examples[picture_id] = _apply_verdicts(example, by_slug, multi_label)
    label_names = {
        row.slug: next(iter((row.names or {}).values()), row.slug) for row in label_rows.values()
    }
    return LabeledExamples(REVIEWS_ORIGIN, list(examples.values()), label_names, multi_label)


def _apply_verdicts(
    example: TrainingExample, verdicts: Mapping[str, bool], multi_label: bool
) -> TrainingExample:
    accepted = frozenset(slug for slug, is_accepted in verdicts.items() if is_accepted)
    rejected = frozenset(verdicts) - accepted
    if accepted and not multi_label:
        return replace(example, positive_labels=accepted, negative_labels=None)
    negative_labels = example.negative_labels
    if not multi_label and example.positive_labels & rejected:
        # Its only label was rejected, so any other label may now be the correct one.
        negative_labels = frozenset()
    if negative_labels is not None:
        negative_labels = (negative_labels | rejected) - accepted
    return replace(
        example,
        positive_labels=(example.positive_labels | accepted) - rejected,
        negative_labels=negative_labels,
    )
