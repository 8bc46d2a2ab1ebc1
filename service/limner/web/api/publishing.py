"""The routes for stated precision, policies and reviewers. Only an administrator may write."""

from flask import Blueprint
from pydantic import BaseModel, ConfigDict, Field

from limner.operations import access, publishing
from limner.operations.names import normalize_plugin_name
from limner.review import policies, precision
from limner.review.label_lookup import find_label
from limner.review.policies import Policy
from limner.review.precision import PrecisionView
from limner.sdk.plugin import Publish
from limner.store import reviewers
from limner.store.tokens import Role
from limner.web.context import (
    get_application,
    get_current_user,
    read_database,
    require_administrator_to_write,
)
from limner.web.openapi import document_route, require_json
from limner.web.queries import Name

publishing_routes = Blueprint("publishing", __name__, url_prefix="/api/v1")
publishing_routes.before_request(require_administrator_to_write)
publishing_routes.before_request(require_json)


class NewSample(BaseModel):
    """A request for a precision sample."""

    model_config = ConfigDict(extra="forbid")

    precision: float = 0.9
    size: int = 300
    from_score: float | None = Field(default=None, ge=0, le=1)


class NewPolicy(BaseModel):
    """The parts of a publication policy to change."""

    model_config = ConfigDict(extra="forbid")

    publish: Publish | None = None
    threshold: float | None = None
    withhold: list[Name] = Field(default=[], description="Publish only their accepted tags.")
    restore: list[Name] = Field(default=[], description="Labels that are no longer withheld.")


class NewReviewer(BaseModel):
    """A user to add."""

    model_config = ConfigDict(extra="forbid")

    name: str
    role: Role | None = None


class Reviewer(BaseModel):
    """A named user."""

    name: str
    role: Role


class Admitted(Reviewer):
    """A user with their new token."""

    token: str


class ReviewerList(BaseModel):
    """All named users."""

    items: list[Reviewer]


@publishing_routes.post("/precision/<tag>")
@document_route(PrecisionView, requires_token=True, tag="publishing")
def draw_sample(tag: str, json: NewSample) -> PrecisionView:
    """Draw a random sample of a label's tags. The queue `sample` lists it."""
    return publishing.draw_sample(
        get_application(),
        tag,
        get_current_user().name,
        precision=json.precision,
        size=json.size,
        from_score=json.from_score,
    )


@publishing_routes.get("/precision/<tag>")
@document_route(PrecisionView, requires_token=True, tag="publishing")
def get_precision(tag: str) -> PrecisionView:
    """Get the progress of the sample's review, and the threshold that it supports."""
    with read_database() as connection:
        return precision.get_precision_status(connection, find_label(connection, tag))


@publishing_routes.post("/precision/<tag>/publish")
@document_route(PrecisionView, requires_token=True, tag="publishing")
def publish_at_precision(tag: str) -> PrecisionView:
    """Set the lowest threshold at which the reviewed sample supports the stated precision."""
    return publishing.publish_at_precision(get_application(), tag)


@publishing_routes.post("/precision/<tag>/withdraw")
@document_route(Policy, requires_token=True, tag="publishing")
def withdraw_precision(tag: str) -> Policy:
    """Delete the label's sample, so that the plugin's policy applies again."""
    return publishing.withdraw_precision(get_application(), tag)


@publishing_routes.get("/policies/<plugin>")
@document_route(Policy, requires_token=True, tag="publishing")
def get_policy(plugin: str) -> Policy:
    """Get what a plugin publishes."""
    with read_database() as connection:
        return policies.get_policy(connection, normalize_plugin_name(plugin))


@publishing_routes.post("/policies/<plugin>")
@document_route(Policy, requires_token=True, tag="publishing")
def set_policy(plugin: str, json: NewPolicy) -> Policy:
    """Set what a plugin publishes."""
    return publishing.update_policy(
        get_application(),
        plugin,
        publish=json.publish,
        threshold=json.threshold,
        withhold=json.withhold,
        restore=json.restore,
    )


@publishing_routes.get("/reviewers")
@document_route(ReviewerList, requires_token=True, tag="publishing")
def list_reviewers() -> ReviewerList:
    """List the named users."""
    with read_database() as connection:
        users = reviewers.list_reviewers(connection)
    return ReviewerList(items=[Reviewer(name=user.name, role=user.role) for user in users])


@publishing_routes.post("/reviewers")
@document_route(Admitted, requires_token=True, tag="publishing")
def add_reviewer(json: NewReviewer) -> Admitted:
    """Create a user's token, which is returned only once. Their previous token is revoked."""
    user, token = access.add_reviewer(get_application(), json.name, json.role)
    return Admitted(name=user.name, role=user.role, token=token)


@publishing_routes.post("/reviewers/<name>/remove")
@document_route(Reviewer, requires_token=True, tag="publishing")
def remove_reviewer(name: str) -> Reviewer:
    """Revoke a user's access. Their reviews are kept."""
    user = access.remove_reviewer(get_application(), name)
    return Reviewer(name=user.name, role=user.role)
