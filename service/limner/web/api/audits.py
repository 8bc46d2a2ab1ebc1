"""The routes for audits. Drawing a sample requires an administrator."""

from typing import Annotated

from flask import Blueprint
from pydantic import BaseModel, ConfigDict, Field

from limner import limits
from limner.operations import audits
from limner.operations.names import normalize_plugin_name
from limner.publish.schemas import PictureView, build_picture_view
from limner.review.audit import report
from limner.review.audit.population import find_audit
from limner.review.audit.schemas import AuditQueue, AuditReport
from limner.store.visibility import Audience
from limner.web.context import (
    get_application,
    get_current_user,
    get_reader_languages,
    get_urls,
    read_database,
    require_administrator,
    require_staff,
)
from limner.web.openapi import document_route, require_json
from limner.web.queries import Limit, Offsets

audit_routes = Blueprint("audits", __name__, url_prefix="/api/v1/audits")
audit_routes.before_request(require_staff)
audit_routes.before_request(require_json)


class AuditScope(BaseModel):
    """Selects one of a plugin's audits."""

    source: str = Field(
        default="",
        max_length=limits.MAX_URL_BYTES,
        description="A manifest, collection or directory. By default the whole store.",
    )


class NewAudit(AuditScope):
    """A request for an audit's sample."""

    model_config = ConfigDict(extra="forbid")

    size: int | None = Field(default=None, description=f"By default {limits.DEFAULT_AUDIT_SIZE}.")
    new: bool = Field(default=False, description="Replace an existing sample.")


class NewLease(AuditScope):
    """A request for the next tags to review."""

    model_config = ConfigDict(extra="forbid")

    limit: Limit = 10
    client: Annotated[str, Field(pattern=r"^[A-Za-z0-9-]{0,64}$")] = Field(
        default="", description="Distinguishes people who share a token."
    )


class UntaggedQuery(AuditScope, Offsets):
    """Selects a page of an audit's untagged pictures."""


class UntaggedPictures(BaseModel):
    """A page of the pictures on which a plugin publishes no tag."""

    items: list[PictureView]
    next: str | None


@audit_routes.post("/<plugin>")
@document_route(AuditReport, requires_token=True, tag="audits")
def start_audit(plugin: str, json: NewAudit) -> AuditReport:
    """Draw a random sample across all labels of a plugin, unless there is one."""
    require_administrator()
    audits.start_audit(
        get_application(),
        plugin,
        get_current_user().name,
        source=json.source,
        size=json.size,
        replace=json.new,
    )
    return load_report(plugin, json.source)


@audit_routes.get("/<plugin>")
@document_route(AuditReport, requires_token=True, tag="audits")
def get_audit(plugin: str, query: AuditScope) -> AuditReport:
    """Get an audit's progress, precision, coverage, worst labels and thresholds."""
    return load_report(plugin, query.source)


@audit_routes.post("/<plugin>/next")
@document_route(AuditQueue, requires_token=True, tag="audits")
def lease_items(plugin: str, json: NewLease) -> AuditQueue:
    """Get the next tags to decide on with `POST /api/v1/reviews`. Other reviewers get others."""
    return audits.lease_audit_items(
        get_application(),
        plugin,
        f"{get_current_user().name}:{json.client}",
        source=json.source,
        urls=get_urls(),
        languages=get_reader_languages(),
        limit=json.limit,
    )


@audit_routes.get("/<plugin>/untagged")
@document_route(UntaggedPictures, requires_token=True, tag="audits")
def list_untagged_pictures(plugin: str, query: UntaggedQuery) -> UntaggedPictures:
    """List the analyzed pictures on which the plugin publishes no tag, in a fixed random order."""
    with read_database() as connection:
        audit = find_audit(connection, normalize_plugin_name(plugin), query.source)
        records = report.list_untagged_pictures(
            connection, get_application().search.columns, audit, query.cursor_value, query.limit
        )
    items = [build_picture_view(record, get_urls(), Audience.STAFF) for record in records]
    return UntaggedPictures(items=items, next=query.get_next_offset_cursor(items))


def load_report(plugin: str, source: str) -> AuditReport:
    """Build the report of the plugin's audit of `source`, in the reader's language."""
    with read_database() as connection:
        audit = find_audit(connection, normalize_plugin_name(plugin), source)
        column_index = get_application().search.columns
        return report.build_report(connection, column_index, audit, get_reader_languages())
