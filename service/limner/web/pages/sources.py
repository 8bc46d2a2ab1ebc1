"""The page that lists, syncs, schedules and removes sources."""

from flask import Blueprint, render_template

from limner.web.api.sources import SourceQuery, load_source_page
from limner.web.context import require_staff
from limner.web.pages.rendering import parse_query

blueprint = Blueprint("source_pages", __name__)

_SOURCES_PER_PAGE = 50


@blueprint.get("/sources")
def show_sources() -> str:
    """List the sources. Administrators also get the controls."""
    require_staff()
    query = parse_query(SourceQuery, limit=_SOURCES_PER_PAGE)
    return render_template("sources.html", page=load_source_page(query))
