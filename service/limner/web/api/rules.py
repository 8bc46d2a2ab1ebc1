"""The routes for take-downs, publication choices and identity conflicts. All need a token."""

from typing import Annotated

from flask import Blueprint, Response
from pydantic import BaseModel, ConfigDict, Field

from limner import limits
from limner.operations.conflicts import ConflictView, build_conflict_view, resolve_conflicts
from limner.operations.rule_impact import RuleImpact, RuleView, build_rule_views
from limner.operations.rules import add_rules, undo_rules
from limner.publish.images import render_withheld_picture
from limner.store import conflicts, rules
from limner.store.conflicts import ConflictVerdict
from limner.store.rules import RuleAction
from limner.web.context import (
    get_application,
    get_current_user,
    read_database,
    require_administrator,
    require_administrator_to_write,
)
from limner.web.openapi import document_route, require_json
from limner.web.queries import Name, Offsets
from limner.web.responses import build_jpeg_response

rule_routes = Blueprint("rules", __name__, url_prefix="/api/v1")
rule_routes.before_request(require_administrator_to_write)
rule_routes.before_request(require_json)

NameList = Annotated[list[Name], Field(min_length=1, max_length=1000)]
_NAMES_DESCRIPTION = "Pictures, canvases, manifests, directories or collections, by address or id."


class RuleRequest(BaseModel):
    """The options shared by all rule changes."""

    model_config = ConfigDict(extra="forbid")

    undo: bool = Field(default=False, description="Undo one rule on each name, or by its id.")
    reason: str | None = Field(default=None, max_length=limits.MAX_NOTE_CHARACTERS)
    dry_run: bool = Field(default=False, description="Only count what it would affect.")


class Sources(RuleRequest):
    """A request to publish or unpublish."""

    sources: NameList = Field(description=_NAMES_DESCRIPTION)


class Targets(RuleRequest):
    """A take-down request."""

    targets: NameList = Field(description=_NAMES_DESCRIPTION)


class RuleList(BaseModel):
    """A page of rules."""

    items: list[RuleView]
    next: str | None


class ConflictList(BaseModel):
    """A page of identity conflicts."""

    items: list[ConflictView]
    next: str | None


class Resolution(BaseModel):
    """A decision on identity conflicts."""

    model_config = ConfigDict(extra="forbid")

    pictures: NameList
    verdict: ConflictVerdict
    other: Name | None = Field(default=None, description="The other picture, if there are several.")


class PictureCount(BaseModel):
    """The number of pictures affected."""

    pictures: int


@rule_routes.post("/publish")
@document_route(RuleImpact, requires_token=True, tag="rules")
def publish_sources(json: Sources) -> RuleImpact:
    """Show these without a token, unless a narrower rule says otherwise."""
    return _change_rules("publish", json.sources, json)


@rule_routes.post("/unpublish")
@document_route(RuleImpact, requires_token=True, tag="rules")
def unpublish_sources(json: Sources) -> RuleImpact:
    """Show these only with a token, wherever they move."""
    return _change_rules("unpublish", json.sources, json)


@rule_routes.post("/forget")
@document_route(RuleImpact, requires_token=True, tag="rules")
def take_down_targets(json: Targets) -> RuleImpact:
    """Take these down: erase their results and cached images, and never enrich them again."""
    return _change_rules("takedown", json.targets, json)


@rule_routes.get("/rules")
@document_route(RuleList, requires_token=True, tag="rules")
def list_rules(query: Offsets) -> RuleList:
    """List every take-down and publication choice, newest first, undone ones included."""
    with read_database() as connection:
        page = rules.list_rules(connection, offset=query.cursor_value, limit=query.limit)
        return RuleList(
            items=build_rule_views(connection, page), next=query.get_next_offset_cursor(page)
        )


@rule_routes.get("/conflicts")
@document_route(ConflictList, requires_token=True, tag="rules")
def list_conflicts(query: Offsets) -> ConflictList:
    """List the pictures that are withheld because they may be a taken-down or reviewed one."""
    require_administrator()
    with read_database() as connection:
        page = conflicts.list_open_conflicts(
            connection, offset=query.cursor_value, limit=query.limit
        )
    items = [build_conflict_view(conflict) for conflict in page]
    return ConflictList(items=items, next=query.get_next_offset_cursor(page))


@rule_routes.get("/conflicts/<id>.jpg")
@document_route(requires_token=True, tag="rules")
def get_withheld_image(id: str) -> Response:
    """Get the image of a withheld picture, to resolve its conflict."""
    require_administrator()
    content = render_withheld_picture(get_application().database, get_application().cache, id)
    return build_jpeg_response(content)


@rule_routes.post("/conflicts/resolve")
@document_route(PictureCount, requires_token=True, tag="rules")
def resolve_picture_conflicts(json: Resolution) -> PictureCount:
    """Decide whether withheld pictures are the same image as the ones that they resemble."""
    count = resolve_conflicts(
        get_application(),
        json.pictures,
        json.verdict,
        get_current_user().name,
        other_uid=json.other,
    )
    return PictureCount(pictures=count)


def _change_rules(action: RuleAction, names: list[str], request: RuleRequest) -> RuleImpact:
    author = get_current_user().name
    if not request.undo:
        return add_rules(
            get_application(), action, names, author, reason=request.reason, dry_run=request.dry_run
        )
    return undo_rules(get_application(), action, names, author, dry_run=request.dry_run)
