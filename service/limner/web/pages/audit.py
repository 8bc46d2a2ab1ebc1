"""The audit pages: the list of audits, an audit's report, its review and its untagged pictures."""

from flask import Blueprint, render_template

from limner import limits
from limner.operations.names import normalize_plugin_name
from limner.review import label_search
from limner.review.audit import population, report
from limner.store import audits
from limner.store.records import SearchHit
from limner.web.api.audits import AuditScope, UntaggedQuery, load_report
from limner.web.context import get_application, read_database, require_staff
from limner.web.pages.rendering import PICTURES_PER_PAGE, build_query_url, parse_query

blueprint = Blueprint("audit", __name__, url_prefix="/audit")
blueprint.before_request(require_staff)


@blueprint.get("")
def show_audits() -> str:
    """List the plugins that have labels, each with its audits."""
    with read_database() as connection:
        plugin_names = sorted(label_search.count_labels(connection))
        summaries = [
            report.build_summary(audit, audits.load_members(connection, audit))
            for audit in audits.list_audits(connection)
        ]
    return render_template("audit_list.html", plugin_names=plugin_names, summaries=summaries)


@blueprint.get("/<plugin>")
def show_report(plugin: str) -> str:
    """Show the report of an audit, or the form that draws its sample."""
    plugin = normalize_plugin_name(plugin)
    source = parse_query(AuditScope).source
    with read_database() as connection:
        audit = population.get_audit(connection, plugin, source)
    return render_template(
        "audit_report.html",
        plugin=plugin,
        source=source,
        report=load_report(plugin, source) if audit else None,
        default_size=limits.DEFAULT_AUDIT_SIZE,
        max_size=limits.MAX_SAMPLE_SIZE,
    )


@blueprint.get("/<plugin>/review")
def show_review(plugin: str) -> str:
    """Show the sampled tags one at a time. The page's script leases them from the API."""
    source = parse_query(AuditScope).source
    with read_database() as connection:
        audit = population.find_audit(connection, normalize_plugin_name(plugin), source)
    return render_template("audit_review.html", plugin=audit.plugin, source=source)


@blueprint.get("/<plugin>/untagged")
def show_untagged_pictures(plugin: str) -> str:
    """Show the pictures on which the plugin publishes no tag."""
    query = parse_query(UntaggedQuery, limit=PICTURES_PER_PAGE)
    with read_database() as connection:
        audit = population.find_audit(connection, normalize_plugin_name(plugin), query.source)
        records = report.list_untagged_pictures(
            connection, get_application().search.columns, audit, query.cursor_value, query.limit
        )
    cursor = query.get_next_offset_cursor(records)
    return render_template(
        "audit_untagged.html",
        plugin=audit.plugin,
        source=query.source,
        hits=[SearchHit(record, None) for record in records],
        show_tags=True,
        next_page_url=cursor and build_query_url(cursor=cursor),
    )
