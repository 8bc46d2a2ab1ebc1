"""The command `limner search`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from limner import limits
from limner.cli.console import (
    JsonOption,
    open_application,
    print_json,
    print_line,
    print_message,
    print_table,
)
from limner.cli.filters import (
    NO_FILTERS,
    FilterOptions,
    ImageOption,
    LikeOption,
    QueryTextArgument,
    add_filter_options,
)
from limner.cli.motifs import print_motif_hits, read_motif, write_match_images
from limner.errors import UsageError

if TYPE_CHECKING:
    from limner.application import Application
    from limner.store.records import SearchHits


@add_filter_options
def search_pictures(
    text: QueryTextArgument = None,
    like: LikeOption = None,
    image: ImageOption = None,
    motif: Annotated[
        str | None,
        typer.Option(metavar="FILE|ID", help="Find this exact detail: an image file or a picture."),
    ] = None,
    box: Annotated[
        str | None, typer.Option(metavar="X,Y,W,H", help="Only this part of the motif.")
    ] = None,
    evidence: Annotated[
        Path | None,
        typer.Option(file_okay=False, metavar="DIRECTORY", help="Write each hit beside the motif."),
    ] = None,
    by: Annotated[
        Literal["auto", "look", "caption", "words", "both"],
        typer.Option(help="auto is look and caption; words are metadata and texts; both is all."),
    ] = "auto",
    duplicates: Annotated[
        bool, typer.Option("--duplicates", help="With --like: keep near-duplicates.")
    ] = False,
    filter_options: FilterOptions = NO_FILTERS,
    limit: Annotated[int, typer.Option(min=1, max=limits.MAX_SEARCH_HITS, metavar="N")] = 10,
    as_json: JsonOption = False,
) -> None:
    """Find pictures by text, by example, by tag, or by a motif."""
    from limner.pipeline.query_embedding import embed_file
    from limner.publish.schemas import build_search_view
    from limner.publish.urls import UrlBuilder
    from limner.search.engine import Query
    from limner.store.visibility import Audience

    query_text = " ".join(text or ()).strip()
    if filter_options.is_empty and not (query_text or like or image or motif):
        raise UsageError("Say what to search for: a text, --like, --image, --motif or --tag.")
    if (box or evidence) and not motif:
        raise UsageError("--box and --evidence go with --motif.")
    application = open_application()
    is_text_embedded = query_text and by not in ("words", "both")
    if not motif and (is_text_embedded or like or image):
        require_vectors(application, "look" if image else by)
    vector = embed_file(application, image) if image else None
    filters = filter_options.build_filters(application)
    query_motif = read_motif(application, motif, box) if motif else None
    query = Query(
        query_text,
        like,
        vector,
        filters,
        by,
        limit,
        motif=query_motif,
        include_duplicates=duplicates,
    )
    hits = application.search.search_pictures(query, Audience.STAFF)
    if query_motif and evidence:
        write_match_images(application, query_motif, hits, evidence)
    if as_json:
        urls = UrlBuilder(application.settings.base_url)
        print_json(build_search_view(hits, urls, Audience.STAFF))
    elif not hits:
        print_message("No picture matches.")
    elif motif:
        print_motif_hits(hits)
    else:
        print_hits(hits)


def require_vectors(application: "Application", by: str) -> None:
    """Raise `UsageError` unless a vector space for the search mode `by` is indexed."""
    from limner.publish.search_documents import get_space_plugin_name
    from limner.search.query_vectors import list_space_kinds

    space_kinds = list_space_kinds(by)
    if any(application.search.get_space(kind) for kind in space_kinds):
        return
    with application.database.read() as connection:
        plugin_name = get_space_plugin_name(connection, space_kinds[0])
    raise UsageError(
        "No picture has a vector in the index yet. "
        f"Enrich some with the plugin {plugin_name}, or run `limner reindex`."
    )


def print_hits(hits: "SearchHits") -> None:
    """Print search hits as a table, with their significant terms if there are any."""
    headings = ["id", "score", "picture", "published tags"]
    if hits.terms:
        headings.append("shared terms")
    rows = []
    for hit in hits:
        score = "" if hit.score is None else f"{hit.score:.3f}"
        tags = dict.fromkeys(tag.value for tag in hit.record.tags if tag.published)
        row = [hit.record.uid, score, hit.record.title, ", ".join(tags)]
        if hits.terms:
            row.append(", ".join(hit.terms))
        rows.append(row)
    print_table(headings, rows)
    if hits.terms:
        print_line(f"Significant terms: {', '.join(hits.terms)}")
