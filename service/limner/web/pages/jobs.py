"""The pages that submit a job, show its progress, and list the enriched manifests."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from flask import Blueprint, render_template
from sqlalchemy import Connection

from limner.defaults import DEFAULT_PLUGINS
from limner.publish.listing import ManifestView, list_manifests
from limner.publish.schemas import ProblemView, build_job_view
from limner.search.engine import Query
from limner.search.filters import Filters
from limner.store import jobs
from limner.store.recipes import list_plugin_names
from limner.store.records import SearchHits
from limner.web.context import (
    get_application,
    get_audience,
    get_optional_user,
    get_urls,
    is_administrator,
    read_database,
    require_administrator,
)
from limner.web.pages.display_names import get_plugin_title
from limner.web.pages.rendering import parse_query
from limner.web.queries import Paging

blueprint = Blueprint("job_pages", __name__)

_RECENT_JOB_COUNT = 8
_MANIFESTS_PER_PAGE = 50
_PREVIEW_PICTURE_COUNT = 24
_MAX_PROBLEM_COUNT = 1000


@blueprint.get("/start")
def show_start_page() -> str:
    """List the enriched manifests. Administrators also get the job form and the recent jobs."""
    query = parse_query(Paging, limit=_MANIFESTS_PER_PAGE)
    can_run_jobs = is_administrator(get_optional_user())
    audience = get_audience()
    urls = get_urls()
    with read_database() as connection:
        manifests_by_id = dict(
            list_manifests(connection, audience, urls, after=query.cursor_value, limit=query.limit)
        )
        collections = []
        if not query.cursor_value:
            rows = list_manifests(
                connection, audience, urls, collections=True, limit=_MANIFESTS_PER_PAGE
            )
            collections = [view for _, view in rows]
        recent_jobs = jobs.list_recent_jobs(connection, _RECENT_JOB_COUNT) if can_run_jobs else []
    return render_template(
        "start.html",
        plugin_choices=_list_plugin_choices() if can_run_jobs else [],
        jobs=[build_job_view(job, ()) for job in recent_jobs],
        collections=collections,
        manifests=list(manifests_by_id.values()),
        cursor=query.get_next_key_cursor(list(manifests_by_id)),
    )


@blueprint.get("/jobs/<id>")
def show_job(id: str) -> str:
    """Show a job's progress, problems and first results."""
    require_administrator()
    application = get_application()
    with read_database() as connection:
        job = jobs.find_job(connection, id)
        problems = dict(jobs.read_problems(connection, job.id, limit=_MAX_PROBLEM_COUNT))
        collections = _list_source_views(connection, job.request.sources, collections=True)
        manifests = _list_source_views(connection, job.request.sources, collections=False)
    job_view = build_job_view(job, problems.values(), application.get_wait_reason(job))
    hits = SearchHits()
    if manifests:
        filters = Filters(manifests=[manifest.id for manifest in manifests])
        query = Query(filters=filters, limit=_PREVIEW_PICTURE_COUNT)
        hits = application.search.search_pictures(query, get_audience())
    return render_template(
        "job.html",
        job=job_view,
        job_request=job.request,
        has_ended=job.has_ended,
        problem_groups=_group_problems(job_view.problems),
        has_failures=any(problem.outcome == "failed" for problem in job_view.problems),
        has_more_problems=len(problems) == _MAX_PROBLEM_COUNT,
        collections=collections,
        manifests=manifests,
        hits=hits,
    )


def _list_plugin_choices() -> list[tuple[str, str, str]]:
    """Return the name, title and summary of each plugin, the default plugins first."""
    application = get_application()
    descriptions = application.registry.describe_plugins()
    if application.settings.redis_url:
        # Distributed workers can have plugins that are not installed on the web server.
        with read_database() as connection:
            names = list_plugin_names(connection)
        descriptions = {name: (get_plugin_title(name), "") for name in names} | descriptions
    return [
        (name, *descriptions[name])
        for name in sorted(descriptions, key=lambda name: name not in DEFAULT_PLUGINS)
    ]


def _list_source_views(
    connection: Connection, sources: Sequence[str], *, collections: bool
) -> list[ManifestView]:
    # An empty `sources` would list every manifest.
    if not sources:
        return []
    rows = list_manifests(
        connection,
        get_audience(),
        get_urls(),
        sources=sources[:_MANIFESTS_PER_PAGE],
        collections=collections,
        limit=_MANIFESTS_PER_PAGE,
    )
    return [view for _, view in rows]


def _group_problems(problems: Iterable[ProblemView]) -> list[list[ProblemView]]:
    """Group `problems` by outcome and cause, failures first."""
    groups = defaultdict(list)
    for problem in sorted(problems, key=lambda problem: problem.outcome != "failed"):
        groups[problem.outcome, problem.cause].append(problem)
    return list(groups.values())
