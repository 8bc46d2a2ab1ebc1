"""The routes for sources. All need a token, and none takes a new address."""

from typing import Annotated, Any

from flask import Blueprint
from pydantic import BaseModel, ConfigDict, Field, StringConstraints

from limner import limits
from limner.operations import sources
from limner.operations.jobs import submit_sync
from limner.operations.source_views import (
    Removal,
    ScheduleView,
    SourceList,
    SourceView,
    decode_cursor,
    list_source_views,
)
from limner.publish.schemas import JobView
from limner.sources.schedules import parse_schedule
from limner.store.source_registry import find_source
from limner.text import replace_invalid_characters
from limner.web.api.jobs import build_accepted_response
from limner.web.context import (
    get_application,
    get_current_user,
    read_database,
    require_administrator_to_write,
)
from limner.web.openapi import document_route, require_json
from limner.web.queries import Limit, Name

source_routes = Blueprint("sources", __name__, url_prefix="/api/v1/sources")
source_routes.before_request(require_administrator_to_write)
source_routes.before_request(require_json)

_Cursor = Annotated[
    str, StringConstraints(pattern=r"^([0-9a-f]{2})*$", max_length=2 * limits.MAX_URL_BYTES)
]


class SourceQuery(BaseModel):
    """Pagination of sources, in the order of their addresses."""

    limit: Limit = 100
    cursor: _Cursor = Field(default="", description="The `next` value of the previous page.")
    source: Name | None = Field(default=None, description="Only the source with this address.")


class RemovalQuery(BaseModel):
    """The options of a removal."""

    # A misspelt `dry_run` must not remove the source.
    model_config = ConfigDict(extra="forbid")

    dry_run: bool = Field(default=False, description="Only count what it would affect.")


class NewSchedule(ScheduleView):
    """Either `every` or `cron`."""

    model_config = ConfigDict(extra="forbid")


@source_routes.get("")
@document_route(SourceList, requires_token=True, tag="sources")
def list_sources(query: SourceQuery) -> SourceList:
    """List the sources with their state, counts, last sync and schedule."""
    return load_source_page(query)


@source_routes.get("/<id>")
@document_route(SourceView, requires_token=True, tag="sources")
def get_source(id: str) -> SourceView:
    """Get one source."""
    with read_database() as connection:
        row = find_source(connection, replace_invalid_characters(id))
        return list_source_views(connection, addresses=[row.source]).items[0]


@source_routes.delete("/<id>")
@document_route(Removal, requires_token=True, tag="sources")
def remove_source(id: str, query: RemovalQuery) -> Removal:
    """Stop syncing a source, and withdraw what no other source lists."""
    names = [_find_address(id)]
    author = get_current_user().name
    return sources.remove_sources(get_application(), names, author, dry_run=query.dry_run)


@source_routes.post("/<id>/sync")
@document_route(JobView, status=202, requires_token=True, tag="sources")
def sync_source(id: str) -> Any:
    """Submit a sync of one source. If one is queued or running, return that job."""
    return build_accepted_response(submit_sync(get_application(), _find_address(id)))


@source_routes.put("/<id>/schedule")
@document_route(SourceView, requires_token=True, tag="sources")
def set_schedule(id: str, json: NewSchedule) -> SourceView:
    """Sync a source at an interval, or by a cron expression."""
    schedule = parse_schedule(json.every, json.cron, json.time_zone)
    return sources.set_schedule(get_application(), [_find_address(id)], schedule)[0]


@source_routes.delete("/<id>/schedule")
@document_route(SourceView, requires_token=True, tag="sources")
def clear_schedule(id: str) -> SourceView:
    """Remove a source's schedule."""
    return sources.set_schedule(get_application(), [_find_address(id)], None)[0]


def load_source_page(query: SourceQuery) -> SourceList:
    """Load the sources that `query` selects."""
    with read_database() as connection:
        return list_source_views(
            connection,
            addresses=[replace_invalid_characters(query.source)] if query.source else None,
            after=decode_cursor(query.cursor),
            limit=query.limit,
        )


def _find_address(uid: str) -> str:
    """Look up an ID here, since the operations would also resolve it as a relative path."""
    with read_database() as connection:
        return str(find_source(connection, replace_invalid_characters(uid)).source)
