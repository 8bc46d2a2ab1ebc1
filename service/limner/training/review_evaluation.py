"""Evaluates a plugin on review decisions, and states how their selection biases the metrics."""

from collections.abc import Sequence

from sqlalchemy import Connection

from limner.application import Application
from limner.review.audit.report import build_summary, select_counted_members
from limner.review.audit.schemas import AuditSummary
from limner.sdk import Plugin
from limner.store import audits
from limner.store.recipes import find_plugin, find_recipe_id
from limner.store.tables import labels
from limner.store.verdicts import load_verdicts
from limner.training.evaluation import Evaluation, ReviewSample, evaluate_examples
from limner.training.examples import JobRunner, LabeledExamples
from limner.training.features import load_picture_locations, resolve_plugin
from limner.training.review_examples import collect_from_reviews


def evaluate_on_reviews(
    application: Application, name: str, run_job: JobRunner | None = None
) -> Evaluation:
    """Run the plugin `name` on the reviewed pictures, and compare its tags with the verdicts."""
    plugin = resolve_plugin(application, name)

    def collect_examples(_feature_plugin_name: str, multi_label: bool) -> LabeledExamples:
        with application.database.read() as connection:
            return collect_from_reviews(connection, name, (), multi_label=multi_label)

    evaluation = evaluate_examples(application, plugin, collect_examples, run_job, "reviews")
    with application.database.read() as connection:
        sample = _describe_sample(connection, plugin, is_trained_on=evaluation.trained_on > 0)
    warnings = [*_list_bias_warnings(sample), *evaluation.warnings]
    return evaluation.model_copy(update={"reviews": sample, "warnings": warnings})


def _describe_sample(
    connection: Connection, plugin: Plugin, *, is_trained_on: bool
) -> ReviewSample:
    plugin_id = find_plugin(connection, plugin.name).id
    verdicts = load_verdicts(connection, labels.c.plugin_id == plugin_id)
    locations = load_picture_locations(connection, list({pair[0] for pair in verdicts}))
    decided_pairs = {pair for pair in verdicts if pair[0] in locations}
    current_state = (
        (find_recipe_id(connection, plugin),),
        audits.load_tag_selection(connection, plugin_id),
    )
    summaries = []
    random_pairs: set[tuple[int, int]] = set()
    for audit in audits.list_audits(connection, plugin.name):
        members = audits.load_members(connection, audit)
        counted = select_counted_members(members)
        # A sample under another model or policy is not a random sample of the current tags.
        is_current = (audit.population.recipe_ids, audit.population.selection) == current_state
        if counted and is_current:
            summaries.append(build_summary(audit, members))
            random_pairs.update((member.picture_id, member.label_id) for member in counted)
    selected_count = len(decided_pairs - random_pairs)
    return ReviewSample(
        decisions=len(decided_pairs),
        not_random=selected_count,
        biased=bool(selected_count) or len(summaries) > 1 or is_trained_on,
        audits=summaries,
    )


def _list_bias_warnings(sample: ReviewSample) -> list[str]:
    warnings = []
    if sample.not_random:
        warnings.append(
            f"This sample is biased: {sample.not_random:,} of its {sample.decisions:,} decisions "
            "are not from a random audit of this model and policy. Queues and searches select "
            "doubtful, confident or conspicuous tags, so the metrics may be too high or too low."
        )
    elif len(sample.audits) > 1:
        warnings.append("This sample is biased: it pools the audits of different sources.")
    elif sample.biased:
        warnings.append("This sample is biased: the model was trained on some of its pictures.")
    warnings.append(
        "Reviewers mostly judge tags that the model gave, and rarely add those that it missed, so "
        "recall, F1 and accuracy do not describe the collection."
    )
    warnings.append(_describe_unbiased_precision(sample.audits))
    return warnings


def _describe_unbiased_precision(summaries: Sequence[AuditSummary]) -> str:
    sentences = [
        f"The unbiased precision in {summary.source or 'the whole collection'} is "
        f"{summary.precision:.2f} ({summary.interval[0]:.2f} to {summary.interval[1]:.2f}), from "
        f"{summary.reviewed:,} tags of the audit of {summary.drawn:%Y-%m-%d}."
        for summary in summaries
    ]
    return " ".join(sentences) or "For an unbiased precision, draw and review a new audit."
