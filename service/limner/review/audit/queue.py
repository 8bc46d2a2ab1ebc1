"""Lists the undecided tags of an audit, and shares them among concurrent reviewers."""

import time
from collections.abc import Sequence

from sqlalchemy import Connection, select

from limner.publish.schemas import build_picture_view
from limner.publish.urls import UrlBuilder
from limner.review.audit.schemas import AuditItem, AuditQueue
from limner.review.label_search import load_label_views
from limner.store import audits
from limner.store.audits import Audit, AuditMember
from limner.store.bulk import is_in_integers
from limner.store.records import load_records
from limner.store.tables import pictures, tags
from limner.store.visibility import Audience

LEASE_SECONDS = 180


def list_pending_items(
    connection: Connection, audit: Audit, urls: UrlBuilder, languages: Sequence[str], limit: int
) -> AuditQueue:
    """List the first `limit` undecided tags. `languages` is in order of preference."""
    members = audits.load_members(connection, audit)
    pending = [member for member in members if member.accepted is None]
    items = _build_items(connection, audit, pending[:limit], urls, languages)
    return AuditQueue(sample=len(members), to_review=len(pending), items=items)


def lease_pending_items(
    connection: Connection,
    audit: Audit,
    urls: UrlBuilder,
    languages: Sequence[str],
    limit: int,
    holder: str,
) -> AuditQueue:
    """Give `holder` the first `limit` undecided tags that nobody else got in LEASE_SECONDS.

    If there is none, `holder` takes over the leases of others, so that nobody has to wait.
    """
    members = audits.load_members(connection, audit)
    pending = [member for member in members if member.accepted is None]
    expiry_time = time.time() - LEASE_SECONDS
    available = [
        member
        for member in pending
        if member.leased_by == holder or (member.leased_at or 0) < expiry_time
    ]
    # Others work from the start of their leases, so a takeover starts from the end.
    selected = available[:limit] or pending[-1:]
    audits.save_leases(connection, audit, [member.position for member in selected], holder)
    items = _build_items(connection, audit, selected, urls, languages)
    return AuditQueue(sample=len(members), to_review=len(pending), items=items)


def _build_items(
    connection: Connection,
    audit: Audit,
    members: Sequence[AuditMember],
    urls: UrlBuilder,
    languages: Sequence[str],
) -> list[AuditItem]:
    picture_ids = {member.picture_id for member in members}
    records = load_records(
        connection, Audience.STAFF, is_in_integers(pictures.c.id, picture_ids), findings="none"
    )
    picture_views = {
        record.id: build_picture_view(record, urls, Audience.STAFF) for record in records
    }
    label_views = load_label_views(connection, languages, {member.label_id for member in members})
    tag_query = select(tags.c.picture_id, tags.c.label_id).where(
        tags.c.plugin_id == audit.plugin_id, is_in_integers(tags.c.picture_id, picture_ids)
    )
    stored_pairs = set(map(tuple, connection.execute(tag_query)))
    return [
        AuditItem(
            **dict(label_views[member.label_id]),
            position=member.position,
            accept_action="accept"
            if (member.picture_id, member.label_id) in stored_pairs
            else "add",
            picture=picture_views[member.picture_id],
        )
        for member in members
    ]
