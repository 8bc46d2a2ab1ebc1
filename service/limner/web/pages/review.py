"""The review pages: labels, queues, stated precision and the audit trail."""

from flask import Blueprint, render_template
from pydantic import BaseModel, Field
from sqlalchemy import Connection

from limner.capabilities import Capability
from limner.errors import NotFoundError, UsageError
from limner.operations.conflicts import build_conflict_view
from limner.operations.rule_impact import build_rule_views
from limner.review import decisions, label_search, policies, precision, queues
from limner.review.label_lookup import find_label
from limner.review.queues import QueueKind
from limner.search.filters import Filters
from limner.store import conflicts, providers, rules
from limner.web.context import (
    get_application,
    get_audience,
    get_current_user,
    get_language,
    get_reader_languages,
    get_urls,
    is_administrator,
    read_database,
    require_staff,
)
from limner.web.errors import PAGE_ADVICE, format_error_message
from limner.web.pages.display_names import load_tag_names
from limner.web.pages.rendering import PICTURES_PER_PAGE, parse_query
from limner.web.queries import Offsets, QueryText

blueprint = Blueprint("review", __name__, url_prefix="/review")
blueprint.before_request(require_staff)

_DECISIONS_PER_PAGE = 30
_CAPTIONS_PER_PAGE = 20
_MAX_LISTED_LABELS = 250


class _LabelListQuery(BaseModel):
    q: QueryText = ""


class _LabelQueueQuery(Offsets):
    queue: QueueKind = "uncertain"


class _CaptionQueueQuery(Offsets):
    plugin: str = ""


class _AuditTrailQuery(Offsets):
    rule_cursor: int = Field(default=0, ge=0, le=2**31)


@blueprint.get("")
def show_labels() -> str:
    """List each plugin's policy and its labels that match `q`, the most published first."""
    text = parse_query(_LabelListQuery).q
    published_counts = get_application().search.count_facets(Filters(), get_audience()).tags
    published_names = {} if text else load_tag_names(published_counts)
    sections = []
    with read_database() as connection:
        for plugin_name, label_count in sorted(label_search.count_labels(connection).items()):
            names = _search_label_names(connection, plugin_name, text)
            names |= {
                tag: name
                for tag, name in published_names.items()
                if tag.startswith(f"{plugin_name}:")
            }
            rows = [(tag, name, published_counts.get(tag, 0)) for tag, name in names.items()]
            if not text:
                rows.sort(key=lambda row: (-row[2], row[1]))
            if rows:
                sections.append((policies.get_policy(connection, plugin_name), rows, label_count))
    return render_template("review_labels.html", plugin_sections=sections, search_text=text)


@blueprint.get("/trail")
def show_audit_trail() -> str:
    """List the review decisions, the rules and, for administrators, the open conflicts."""
    query = parse_query(_AuditTrailQuery, limit=_DECISIONS_PER_PAGE)
    with read_database() as connection:
        rule_page = rules.list_rules(connection, offset=query.rule_cursor, limit=query.limit)
        rule_views = build_rule_views(connection, rule_page)
        open_conflicts = []
        if is_administrator(get_current_user()):
            open_conflicts = conflicts.list_open_conflicts(connection, limit=query.limit)
        decision_views = decisions.list_decisions(
            connection,
            picture=None,
            tag=None,
            reviewer=None,
            offset=query.cursor_value,
            limit=query.limit,
        )
    return render_template(
        "review_trail.html",
        decisions=decision_views,
        cursor=query.get_next_offset_cursor(decision_views),
        rules=rule_views,
        rule_cursor=query.rule_cursor + query.limit if len(rule_page) == query.limit else None,
        conflicts=[build_conflict_view(conflict) for conflict in open_conflicts],
    )


@blueprint.get("/captions")
def show_caption_queue() -> str:
    """Show the unreviewed captions of the captioner `plugin`, by default the primary one."""
    query = parse_query(_CaptionQueueQuery, limit=_CAPTIONS_PER_PAGE)
    with read_database() as connection:
        captioners = providers.list_providers(connection, Capability.CAPTIONING)
        if query.plugin and query.plugin not in captioners:
            raise NotFoundError(f"No captioning plugin named {query.plugin[:100]!r} has run.")
        captioner = query.plugin or next(iter(captioners), None)
        items = []
        if captioner:
            items = queues.list_queue_items(
                connection,
                "label",
                f"{captioner}:text",
                get_urls(),
                query.cursor_value,
                query.limit,
            )
    return render_template(
        "review_captions.html",
        items=items,
        captioners=captioners,
        captioner=captioner,
        has_next_page=len(items) == query.limit,
    )


@blueprint.get("/<plugin>:<label>")
def show_label_queue(plugin: str, label: str) -> str:
    """Show one review queue of a label."""
    query = parse_query(_LabelQueueQuery, limit=PICTURES_PER_PAGE)
    items = []
    error_message = None
    with read_database() as connection:
        tag = find_label(connection, f"{plugin}:{label}")
        views = label_search.load_label_views(connection, get_reader_languages(), [tag.id])
        label_names = _search_label_names(connection, tag.plugin, "")
        try:
            items = queues.list_queue_items(
                connection, query.queue, str(tag), get_urls(), query.cursor_value, query.limit
            )
        except UsageError as error:
            error_message = format_error_message(error, PAGE_ADVICE)
    return render_template(
        "review_queue.html",
        tag=tag,
        label=views[tag.id],
        label_name=load_tag_names([str(tag)]).get(str(tag), tag.slug),
        other_names={other: name for other, name in label_names.items() if other != str(tag)},
        has_more_labels=len(label_names) == _MAX_LISTED_LABELS,
        queue=query.queue,
        items=items,
        error_message=error_message,
        has_next_page=len(items) == query.limit,
    )


@blueprint.get("/<plugin>:<label>/precision")
def show_precision(plugin: str, label: str) -> str:
    """Render the fragment with the state of a label's precision sample."""
    with read_database() as connection:
        tag = find_label(connection, f"{plugin}:{label}")
        try:
            status = precision.get_precision_status(connection, tag)
        except NotFoundError:
            status = None
        policy = policies.get_policy(connection, tag.plugin)
    return render_template("fragments/precision.html", tag=tag, status=status, policy=policy)


def _search_label_names(connection: Connection, plugin_name: str, text: str) -> dict[str, str]:
    views = label_search.search_labels(
        connection, [get_language()], text, plugin_name, _MAX_LISTED_LABELS
    )
    return {view.tag: view.name for view in views}
