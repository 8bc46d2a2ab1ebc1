"""Records where image addresses redirect to, so that a target shared by many can be recognized."""

from dataclasses import asdict, dataclass

from sqlalchemy import Connection, func, select

from limner.store import change_log
from limner.store.database import upsert_rows
from limner.store.findings import erase_findings
from limner.store.image_copies import list_regions
from limner.store.picture_slots import detach_picture, invalidate_digests
from limner.store.rule_effects import refresh_canvases
from limner.store.tables import canvases, image_redirects, manifests, pictures

_MAX_COMPARED_ROWS = 200


@dataclass(frozen=True, slots=True)
class RedirectRecord:
    """A row of `image_redirects`. Every field is a digest."""

    image_key: int
    request_key: int
    """Equal for the regions of one image, and for one path on several hosts."""
    target_key: int
    origin_key: int
    """The target's host."""
    digest: int
    """Of the target's content."""


def save_redirect(connection: Connection, record: RedirectRecord) -> None:
    """Store `record`, in place of the previous redirect of its address."""
    upsert_rows(connection, image_redirects, ["image_key"], [asdict(record)])


def count_redirected_images(connection: Connection, target_key: int) -> int:
    """Count the different, still listed images that redirect to `target_key`, up to a bound."""
    is_listed = (
        select(pictures.c.id)
        .select_from(pictures.join(canvases).join(manifests))
        .where(pictures.c.image_key == image_redirects.c.image_key)
        .where(~pictures.c.gone, ~canvases.c.gone, ~manifests.c.gone)
        .exists()
    )
    query = select(image_redirects.c.request_key).filter_by(target_key=target_key).where(is_listed)
    return len(set(connection.scalars(query.limit(_MAX_COMPARED_ROWS))))


def count_targets(connection: Connection, origin_key: int, limit: int) -> int:
    """Count the different targets on one host, up to `limit`."""
    query = select(image_redirects.c.target_key).filter_by(origin_key=origin_key)
    targets = query.distinct().order_by(image_redirects.c.target_key).limit(limit).subquery()
    return connection.scalar(select(func.count()).select_from(targets)) or 0


def has_picture(connection: Connection, image_key: int) -> bool:
    """Return whether a canvas paints the image at the address `image_key`."""
    query = select(pictures.c.id).filter_by(image_key=image_key, gone=False)
    return connection.scalar(query.limit(1)) is not None


def discard_placeholders(connection: Connection, record: RedirectRecord, *, of_all: bool) -> int:
    """Remove the target of `record` from its own address or, with `of_all`, from every address.

    Return the number of pictures that showed it. The next job requests their images again.
    """
    query = select(pictures, image_redirects.c.digest.label("placeholder_digest"))
    query = query.join_from(
        image_redirects, pictures, pictures.c.image_key == image_redirects.c.image_key
    ).where(
        image_redirects.c.target_key == record.target_key,
        ~pictures.c.gone,
        ~pictures.c.forgotten,
        pictures.c.parent_id.is_(None),
    )
    if not of_all:
        query = query.where(image_redirects.c.image_key == record.image_key)
    rows = connection.execute(query).all()
    # These may have the placeholder in the image cache, waiting for analysis.
    unverified_ids = [row.id for row in rows if row.digest_key != row.image_key]
    invalidate_digests(connection, pictures.c.id.in_(unverified_ids))
    stored_rows = [row for row in rows if row.digest == row.placeholder_digest]
    if stored_rows:
        picture_ids = [row.id for row in stored_rows]
        canvas_ids = {row.canvas_id for row in stored_rows}
        region_ids = [region.id for region in list_regions(connection, picture_ids)]
        erase_findings(connection, [*picture_ids, *region_ids])
        invalidate_digests(connection, pictures.c.id.in_(picture_ids))
        for row in stored_rows:
            detach_picture(connection, row)
        refresh_canvases(connection, canvas_ids)
        change_log.mark_canvases_changed(connection, canvas_ids)
    return len(stored_rows)
