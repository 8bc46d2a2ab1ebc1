"""The command `limner reuse`, and the motif options of `limner search`."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from limner.cli.console import (
    JsonOption,
    open_application,
    print_items,
    print_message,
    print_table,
)
from limner.errors import UsageError

if TYPE_CHECKING:
    from PIL.Image import Image

    from limner.application import Application
    from limner.explore.reuse import Group, MatchView
    from limner.publish.schemas import PictureView
    from limner.search.motif.search import PictureCrop
    from limner.store.records import SearchHit


def find_reuse(
    of: Annotated[
        str | None, typer.Option(metavar="ID", help="List all matches of this picture.")
    ] = None,
    limit: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="List only the N largest groups.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Match new pictures, and list the groups that share a block or are duplicates."""
    from limner.explore import reuse
    from limner.publish.urls import UrlBuilder
    from limner.store.visibility import Audience

    application = open_application()
    urls = UrlBuilder(application.settings.base_url)
    if not of:
        _match_new_pictures(application)
    matches: Sequence[MatchView] = []
    groups: Sequence[Group] = []
    with application.database.read() as connection:
        if of:
            matches = reuse.list_picture_matches(connection, Audience.STAFF, urls, of)
        else:
            groups = reuse.list_reuse_groups(connection, Audience.STAFF, urls, slice(limit))
    if as_json:
        print_items(matches or groups)
    elif matches:
        _print_matches(matches)
    elif groups:
        _print_groups(groups)
    else:
        print_message("No picture matches another.")


def read_motif(application: "Application", motif: str, box: str | None) -> "PictureCrop | Image":
    """Return the image file or stored picture that `--motif` names, cropped to `--box`."""
    from limner.search.motif.search import PictureCrop, parse_box
    from limner.store.lookup import is_uid

    if Path(motif).is_file():
        with Path(motif).open("rb") as file:
            return application.search.motifs.read_query_image(file, parse_box(box))
    if not is_uid(motif):
        raise UsageError(f"--motif {motif[:300]} is neither an image file nor a picture's id.")
    return PictureCrop(motif, parse_box(box))


def write_match_images(
    application: "Application",
    motif: "PictureCrop | Image",
    hits: "Sequence[SearchHit]",
    output_directory: Path,
) -> None:
    """Write a JPEG for each hit that shows it beside the motif."""
    from limner.explore.match_images import render_match_image
    from limner.files import write_atomically
    from limner.store.visibility import Audience

    for hit in hits:
        jpeg = render_match_image(application, Audience.STAFF, motif, hit.record.uid)
        write_atomically(output_directory / f"{hit.record.uid}.jpg", jpeg)


def print_motif_hits(hits: "Sequence[SearchHit]") -> None:
    """Print the hits of a motif search as a table."""
    rows = []
    for hit in hits:
        if not hit.match:
            continue
        record = hit.record
        box = hit.match.box.to_pixels(record.area) if record.area else None
        inliers = _format_inliers(hit.match.inliers, hit.match.mirrored)
        year = _join_numbers([record.year])
        rows.append((record.uid, inliers, _join_numbers(box), record.title, year))
    print_table(["id", "inliers", "box", "picture", "year"], rows)


def _match_new_pictures(application: "Application") -> None:
    from rich.console import Console
    from rich.progress import Progress

    from limner.operations.exploration import MatchProgress, match_new_pictures

    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as progress_bar:
        task_id = progress_bar.add_task("Matching", total=None)

        def update_bar(progress: MatchProgress) -> None:
            total_count = progress.matched_count + progress.remaining_count
            progress_bar.update(task_id, completed=progress.matched_count, total=total_count)

        match_new_pictures(application, on_progress=update_bar)


def _print_groups(groups: "Sequence[Group]") -> None:
    rows = [
        (group_number, *_format_picture(picture))
        for group_number, group in enumerate(groups, 1)
        for picture in group.pictures
    ]
    print_table(["group", "id", "year", "picture", "box"], rows)


def _print_matches(matches: "Sequence[MatchView]") -> None:
    rows = [
        (
            *_format_picture(match.picture),
            _format_inliers(match.inliers, match.mirrored),
            match.review or ("published" if match.published else "unpublished"),
        )
        for match in matches
    ]
    print_table(["id", "year", "picture", "box", "inliers", "state"], rows)


def _format_picture(picture: "PictureView") -> tuple[str, ...]:
    return picture.id, _join_numbers([picture.year]), picture.label, _join_numbers(picture.region)


def _format_inliers(inlier_count: int | None, is_mirrored: bool | None) -> str:
    text = _join_numbers([inlier_count])
    return f"{text}, mirrored" if is_mirrored else text


def _join_numbers(numbers: Iterable[int | None] | None) -> str:
    return ",".join(str(number) for number in numbers or () if number is not None)
