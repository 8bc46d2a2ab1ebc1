"""Builds the notices about content that stays private although its source is public."""

from collections.abc import Iterator

from sqlalchemy import Connection, func, select

from limner.store import conflicts
from limner.store.jobs import Job, Problem
from limner.store.rule_effects import list_restrictions
from limner.store.sources import was_read_by
from limner.store.tables import (
    canvases,
    manifests,
    pictures,
    rule_manifests,
    rule_pictures,
)
from limner.store.visibility import MANIFEST_IS_PRESENT, PUBLIC_BY_MANIFEST

_MAX_NOTICES = 100


def list_visibility_notices(connection: Connection, job: Job) -> list[Problem]:
    """Return notices about unpublished manifests, private pictures and withheld pictures."""
    notices = [
        Problem(location, None, cause, "notice")
        for describe in (_describe_unpublished_manifests, _describe_private_pictures)
        for location, cause in describe(connection, job)
    ]
    picture_ids = {conflict.picture_id for conflict in conflicts.list_open_conflicts(connection)}
    if picture_ids:
        cause = f"Pictures withheld until their identity is resolved: {len(picture_ids):,}."
        notices.append(Problem(None, None, cause, "notice"))
    return notices


def _describe_unpublished_manifests(connection: Connection, job: Job) -> Iterator[tuple[str, str]]:
    """Yield manifests that a public job did not publish, or that inherited a restriction."""
    query = select(manifests.c.id, manifests.c.location).where(
        manifests.c.published.is_(False), MANIFEST_IS_PRESENT, was_read_by(job.id)
    )
    if not job.request.public:
        inherited_ids = select(rule_manifests.c.manifest_id).where(
            rule_manifests.c.carried_at >= job.created_at
        )
        query = query.where(manifests.c.id.in_(inherited_ids))
    for manifest_id, location in connection.execute(query.limit(_MAX_NOTICES)).all():
        for rule in list_restrictions(connection, manifest_id)[:1]:
            yield (
                location,
                f"{location} is not public, because of rule {rule.uid}: unpublish {rule.target}.",
            )


def _describe_private_pictures(connection: Connection, job: Job) -> Iterator[tuple[str, str]]:
    """Count the pictures in public manifests that this job found to be restricted."""
    inherited_ids = select(rule_pictures.c.picture_id).where(
        rule_pictures.c.carried_at >= job.created_at
    )
    reasons = {"They were unpublished at an earlier address.": pictures.c.id.in_(inherited_ids)}
    if job.counts["done"]:
        is_declared = pictures.c.image["requires_auth"].as_boolean() | pictures.c.restricted
        is_new = (pictures.c.enriched_at >= int(job.created_at)) & is_declared
        reasons["They have an IIIF Auth service."] = is_new & was_read_by(job.id)
    count_query = select(manifests.c.location, func.count()).select_from(
        pictures.join(canvases).join(manifests)
    )
    count_query = count_query.where(pictures.c.published.is_(False), PUBLIC_BY_MANIFEST)
    for reason, condition in reasons.items():
        query = count_query.where(condition).group_by(manifests.c.location).limit(_MAX_NOTICES)
        for location, count in connection.execute(query).all():
            yield location, f"Pictures in {location} that are not public: {count:,}. {reason}"
