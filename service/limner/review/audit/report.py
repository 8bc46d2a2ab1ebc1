"""Computes the results of an audit from the current verdicts on its sample."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime
from itertools import takewhile

import numpy as np
from sqlalchemy import Connection, select

from limner.ml.audit_statistics import compute_precision_interval
from limner.review.audit.population import build_audited_condition, compute_analyzed_mask
from limner.review.audit.schemas import (
    AuditReport,
    AuditSummary,
    Coverage,
    LabelEstimate,
    OutdatedReason,
    PrecisionEstimate,
    ThresholdEstimate,
)
from limner.review.label_search import load_label_views
from limner.review.policies import Policy, get_policy
from limner.search.indexes.column_index import ColumnIndex
from limner.search.indexes.columns import Columns, IntArray, Mask
from limner.store import audits
from limner.store.array_queries import fetch_integer_columns
from limner.store.audits import Audit, AuditMember, TagSelection
from limner.store.bulk import is_in_integers
from limner.store.records import PictureRecord, load_records_by_id
from limner.store.tables import labels, tags
from limner.store.visibility import Audience, select_visible_tags

_MAX_WORST_LABEL_COUNT = 15
# An audit is outdated once the added or removed pictures exceed this fraction of the original ones.
_MAX_CHANGED_PICTURE_FRACTION = 0.1
_CHANGE_DESCRIPTIONS: dict[OutdatedReason, str] = {
    "model": "another model or configuration has tagged the pictures",
    "policy": "the policy has changed",
    "pictures": "more than a tenth of the pictures were added or removed",
}


def select_counted_members(members: Sequence[AuditMember]) -> list[AuditMember]:
    """Return the members before the first undecided one, which are a uniform sample.

    A later verdict may exist only because a reviewer chose that tag, or skipped a difficult one.
    """
    return list(takewhile(lambda member: member.accepted is not None, members))


def build_summary(audit: Audit, members: Sequence[AuditMember]) -> AuditSummary:
    """Return the audit's progress and precision."""
    pending_count = sum(member.accepted is None for member in members)
    removed_count = audit.population.sample_size - len(members)
    tag_count = audit.population.thresholds[0].tag_count - removed_count
    return AuditSummary(
        **dict(_estimate_precision(select_counted_members(members), tag_count)),
        plugin=audit.plugin,
        source=audit.source or None,
        state="reviewing" if pending_count else "reviewed",
        drawn_by=audit.drawn_by,
        drawn=datetime.fromtimestamp(int(audit.drawn_at), UTC),
        population=tag_count,
        sample=len(members),
        to_review=pending_count,
        removed=removed_count,
    )


def build_report(
    connection: Connection, column_index: ColumnIndex, audit: Audit, languages: Sequence[str]
) -> AuditReport:
    """Return the audit's results. `languages` is in order of preference."""
    members = audits.load_members(connection, audit)
    counted = select_counted_members(members)
    summary = build_summary(audit, members)
    policy = get_policy(connection, audit.plugin)
    selection = audits.load_tag_selection(connection, audit.plugin_id)
    columns, is_analyzed = compute_analyzed_mask(
        connection, column_index, audit.plugin_id, audit.source
    )
    outdated = _list_outdated_reasons(connection, audit, members, selection, is_analyzed)
    after_changes = None
    if counted and "model" not in outdated and _is_stricter(selection, audit.population.selection):
        after_changes = _estimate_precision(_filter_selected(connection, audit, selection, counted))
    return AuditReport(
        **dict(summary),
        **dict(_measure_coverage(_count_published_tags(connection, columns, audit)[is_analyzed])),
        policy=policy,
        outdated=outdated,
        worst_labels=_rank_worst_labels(connection, audit, counted, summary, languages),
        thresholds=_estimate_thresholds(audit, counted, summary),
        after_changes=after_changes,
        warnings=_list_warnings(summary, policy, selection, outdated, after_changes),
    )


def list_untagged_pictures(
    connection: Connection, column_index: ColumnIndex, audit: Audit, offset: int, limit: int
) -> list[PictureRecord]:
    """List the analyzed pictures on which the plugin publishes no tag, in a fixed random order."""
    columns, is_analyzed = compute_analyzed_mask(
        connection, column_index, audit.plugin_id, audit.source
    )
    is_untagged = is_analyzed & (_count_published_tags(connection, columns, audit) == 0)
    shuffled_ids = np.random.default_rng(0).permutation(len(columns))
    picture_ids = shuffled_ids[is_untagged[shuffled_ids]][offset : offset + limit]
    return load_records_by_id(connection, Audience.STAFF, picture_ids.tolist())


def _estimate_precision(
    members: Sequence[AuditMember], population_size: int | None = None
) -> PrecisionEstimate:
    correct_count = sum(bool(member.accepted) for member in members)
    low, high = compute_precision_interval(correct_count, len(members), population_size)
    return PrecisionEstimate(
        reviewed=len(members),
        correct=correct_count,
        precision=round(correct_count / len(members), 4) if members else None,
        interval=(round(low, 4), round(high, 4)),
    )


def _count_published_tags(connection: Connection, columns: Columns, audit: Audit) -> IntArray:
    """Count the published tags of the audited plugin, by picture ID."""
    query = select(labels.c.id).filter_by(plugin_id=audit.plugin_id)
    (label_ids,) = fetch_integer_columns(connection, query)
    is_from_plugin = np.isin(columns.tags["label"], label_ids, kind="table")
    counts = np.bincount(columns.tags["picture"][is_from_plugin], minlength=len(columns))
    return counts.astype(np.int32)


def _measure_coverage(tag_counts: IntArray) -> Coverage:
    tagged_count = int(np.count_nonzero(tag_counts))
    divisor = max(len(tag_counts), 1)
    return Coverage(
        pictures=len(tag_counts),
        untagged=len(tag_counts) - tagged_count,
        coverage=round(tagged_count / divisor, 4),
        tags_per_picture=round(int(tag_counts.sum()) / divisor, 2),
    )


def _rank_worst_labels(
    connection: Connection,
    audit: Audit,
    counted: Sequence[AuditMember],
    summary: AuditSummary,
    languages: Sequence[str],
) -> list[LabelEstimate]:
    """Rank the labels that have an error by the upper bound of their precision.

    Six errors in seven tags thus rank before one error in one tag.
    """
    members_by_label = defaultdict(list)
    for member in counted:
        members_by_label[member.label_id].append(member)
    faulty_ids = {member.label_id for member in counted if not member.accepted}
    views = load_label_views(connection, languages, faulty_ids)
    estimates = []
    for label_id, view in views.items():
        estimate = _estimate_precision(members_by_label[label_id])
        estimates.append(
            LabelEstimate(
                **dict(estimate),
                label=view.tag.partition(":")[2],
                name=view.name,
                tags=audit.population.tag_count_by_label[label_id],
                below_average=estimate.interval[1] < (summary.precision or 0),
                withheld=view.withheld,
            )
        )
    estimates.sort(key=lambda estimate: (estimate.interval[1], -estimate.tags, estimate.label))
    return estimates[:_MAX_WORST_LABEL_COUNT]


def _estimate_thresholds(
    audit: Audit, counted: Sequence[AuditMember], summary: AuditSummary
) -> list[ThresholdEstimate]:
    picture_count = audit.population.picture_count
    estimates = []
    for index, counts in enumerate(audit.population.thresholds):
        members = [member for member in counted if member.score >= counts.threshold]
        estimate = _estimate_precision(members, counts.tag_count) if index else summary
        estimates.append(
            ThresholdEstimate(
                **estimate.model_dump(include=set(PrecisionEstimate.model_fields)),
                threshold=counts.threshold,
                tags=counts.tag_count,
                coverage=round(counts.tagged_picture_count / picture_count, 4),
                tags_per_picture=round(counts.tag_count / picture_count, 2),
            )
        )
    return estimates


def _list_outdated_reasons(
    connection: Connection,
    audit: Audit,
    members: Sequence[AuditMember],
    selection: TagSelection,
    is_analyzed: Mask,
) -> list[OutdatedReason]:
    population = audit.population
    reasons: list[OutdatedReason] = []
    picture_ids = {member.picture_id for member in members}
    if audits.load_recipe_ids(connection, audit.plugin_id, picture_ids) not in (
        population.recipe_ids,
        (),
    ):
        reasons.append("model")
    if selection != population.selection:
        reasons.append("policy")
    earlier_count = np.count_nonzero(is_analyzed[: population.last_picture_id + 1])
    later_count = np.count_nonzero(is_analyzed) - earlier_count
    changed_count = later_count + abs(earlier_count - population.picture_count)
    if changed_count > _MAX_CHANGED_PICTURE_FRACTION * population.picture_count:
        reasons.append("pictures")
    return reasons


def _is_stricter(current: TagSelection, drawn: TagSelection) -> bool:
    """Return whether `current` selects a subset of `drawn`, so that the sample still covers it."""
    return (
        current != drawn
        and current.threshold >= drawn.threshold
        and set(current.withheld_label_ids) >= set(drawn.withheld_label_ids)
        and current.stated_precisions == drawn.stated_precisions
        and current.only_stated_precisions >= drawn.only_stated_precisions
    )


def _filter_selected(
    connection: Connection, audit: Audit, selection: TagSelection, members: Sequence[AuditMember]
) -> list[AuditMember]:
    query = select_visible_tags(Audience.STAFF, tags.c.picture_id, tags.c.label_id).where(
        tags.c.plugin_id == audit.plugin_id, build_audited_condition(selection)
    )
    is_sampled = is_in_integers(tags.c.picture_id, {member.picture_id for member in members})
    selected_pairs = set(map(tuple, connection.execute(query.where(is_sampled))))
    return [member for member in members if (member.picture_id, member.label_id) in selected_pairs]


def _list_warnings(
    summary: AuditSummary,
    policy: Policy,
    selection: TagSelection,
    outdated: Sequence[OutdatedReason],
    after_changes: PrecisionEstimate | None,
) -> list[str]:
    warnings = []
    if outdated:
        changes = ", and ".join(_CHANGE_DESCRIPTIONS[reason] for reason in outdated)
        warnings.append(
            f"This audit is outdated: since its sample was drawn, {changes}. "
            "Draw a new sample to measure what is published now."
        )
    if after_changes:
        warnings.append(
            "The precision under the current policy is optimistic if you chose the withheld labels "
            "or the threshold from this sample."
        )
    if policy.publish not in ("tags", "all") and not selection.only_stated_precisions:
        warnings.append(
            f"The policy {policy.publish!r} publishes no tag by its score. The sample is of the "
            "tags that reach the threshold, and the coverage is of those that are published."
        )
    if uncounted := summary.sample - summary.to_review - summary.reviewed:
        warnings.append(
            f"Decisions that count only once the tags before them are decided: {uncounted:,}."
        )
    if summary.removed:
        warnings.append(
            "Sampled tags that are left out because their picture is withdrawn or taken down: "
            f"{summary.removed:,}."
        )
    return warnings
