"""The commands `limner cluster`, `timeline` and `trends`."""

import csv
from pathlib import Path
from typing import Annotated, Literal

import typer

from limner import limits
from limner.cli.console import JsonOption, open_application, print_json, print_message, print_table
from limner.cli.export import open_output
from limner.cli.filters import (
    NO_FILTERS,
    FilterOptions,
    ImageOption,
    LikeOption,
    QueryTextArgument,
    add_filter_options,
)
from limner.cli.search import require_vectors

PeriodOption = Annotated[Literal["year", "decade"], typer.Option()]


def cluster_pictures(
    cluster_count: Annotated[
        int, typer.Option("--clusters", min=1, max=limits.MAX_CLUSTER_COUNT, metavar="N")
    ] = limits.DEFAULT_CLUSTER_COUNT,
    by: Annotated[Literal["look", "caption"], typer.Option()] = "look",
    show: Annotated[bool, typer.Option("--show", help="List the existing clusters.")] = False,
    map_file: Annotated[
        Path | None,
        typer.Option("--map", dir_okay=False, metavar="FILE.csv", help="Write map coordinates."),
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Cluster the pictures, list the terms of each cluster, and project them onto a map."""
    from limner.explore import clusters
    from limner.operations.exploration import create_clusters
    from limner.publish.urls import UrlBuilder
    from limner.store.visibility import Audience

    application = open_application()
    if not show:
        print_message("Clustering. This takes minutes for a million pictures.")
        create_clusters(application, cluster_count, by)
    urls = UrlBuilder(application.settings.base_url)
    cluster_list = clusters.list_clusters(application, Audience.STAFF, urls)
    if map_file:
        with open_output(map_file, "utf-8-sig") as file:
            writer = csv.DictWriter(file, list(clusters.Point.model_fields))
            writer.writeheader()
            writer.writerows(
                dict(point) for _, point in clusters.iter_map_points(application, Audience.STAFF)
            )
    if as_json:
        print_json(cluster_list)
        return
    rows = [
        (cluster.number, f"{cluster.size:,}", ", ".join(cluster.terms), cluster.typical[0].id)
        for cluster in cluster_list.items
    ]
    print_table(["cluster", "pictures", "terms", "id"], rows)


@add_filter_options
def show_timeline(
    text: QueryTextArgument = None,
    like: LikeOption = None,
    image: ImageOption = None,
    by: Annotated[Literal["auto", "look", "caption"], typer.Option()] = "auto",
    per: PeriodOption = "year",
    filter_options: FilterOptions = NO_FILTERS,
    as_json: JsonOption = False,
) -> None:
    """Find the closest match to a text or a picture in each year or decade."""
    from limner.explore import trends
    from limner.pipeline.query_embedding import embed_file
    from limner.publish.urls import UrlBuilder
    from limner.search.engine import Query
    from limner.store.visibility import Audience

    application = open_application()
    require_vectors(application, "look" if image else by)
    filters = filter_options.build_filters(application)
    vector = embed_file(application, image) if image else None
    query = Query(" ".join(text or ()), like, vector, filters, by)
    urls = UrlBuilder(application.settings.base_url)
    timeline = trends.build_timeline(application, Audience.STAFF, urls, query, per)
    if as_json:
        print_json(timeline)
        return
    rows = [
        (entry.year, entry.picture.id, f"{entry.picture.score:.3f}", entry.picture.label)
        for entry in timeline.items
    ]
    print_table([per, "id", "score", "picture"], rows)
    if timeline.undated or timeline.imprecise:
        print_message(
            f"Left out: {timeline.undated:,} undated, "
            f"and {timeline.imprecise:,} not dated to a {per}."
        )


@add_filter_options
def show_trends(
    counted_tags: Annotated[list[str], typer.Argument(metavar="PLUGIN:LABEL...")],
    per: PeriodOption = "year",
    filter_options: FilterOptions = NO_FILTERS,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print CSV.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Count tags by year or decade, among the pictures that pass the filters."""
    from limner.explore import trends
    from limner.store.visibility import Audience

    application = open_application()
    filters = filter_options.build_filters(application)
    tag_trends = trends.compute_trends(application, Audience.STAFF, counted_tags, filters, per)
    if as_json:
        print_json(tag_trends)
    elif as_csv:
        with open_output(None, "utf-8") as file:
            trends.write_trends_csv(tag_trends, file)
    else:
        rows = [
            (*row, f"{share:.1%}")
            for *row, share in trends.iter_trend_rows(tag_trends)
            if share is not None
        ]
        print_table(["tag", per, "count", "of", "share"], rows)
    if not as_json:
        for missing in tag_trends.missing_plugins:
            print_message(
                f"Pictures left out because {missing.plugin} has not analyzed them: "
                f"{missing.pictures:,}. Run `{missing.command}`."
            )
