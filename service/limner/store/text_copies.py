"""Tracks which results were computed from a transcription, and deletes outdated copies of lines."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from sqlalchemy import Connection, delete, select, update

from limner.store.bulk import is_in_integers
from limner.store.merged_detections import delete_merged_texts
from limner.store.tables import pictures, plugins, results, texts
from limner.store.transcriptions import IS_USABLE_LINE, is_transcriber

_STALE_FINGERPRINT = 0


def save_text_source(
    connection: Connection, plugin_id: int, picture_ids: Collection[int], transcriber_id: int
) -> None:
    """Record that the plugin's results for `picture_ids` used the lines of `transcriber_id`."""
    statement = update(results).filter_by(plugin_id=plugin_id)
    statement = statement.where(is_in_integers(results.c.picture_id, picture_ids))
    connection.execute(statement.values(text_source_id=transcriber_id))


def delete_copies_below_threshold(connection: Connection, plugin_id: int, threshold: float) -> None:
    """Delete other plugins' copies of the lines that a transcriber's new `threshold` excludes.

    Call it while the previous threshold is stored. The caller must log a change to the canvases.
    """
    plugin_query = select(plugins.c.threshold).filter_by(id=plugin_id).where(is_transcriber())
    previous_threshold = connection.scalar(plugin_query)
    if previous_threshold is None or threshold <= previous_threshold:
        return
    has_dependents = select(results.c.plugin_id).where(
        results.c.picture_id == texts.c.picture_id, results.c.text_source_id == plugin_id
    )
    query = select(texts.c.picture_id, texts.c.value).filter_by(plugin_id=plugin_id, accepted=None)
    query = query.where(texts.c.score >= previous_threshold, texts.c.score < threshold)
    _delete_copies(connection, connection.execute(query.where(has_dependents.exists())).all())


@contextmanager
def delete_outdated_copies(connection: Connection, picture_ids: Collection[int]) -> Iterator[None]:
    """Delete other plugins' copies of each line that the block rejects or replaces.

    Otherwise a picture's nearby text would keep publishing the line until the next job. The caller
    must log a change to the canvases.
    """
    previous_lines = _load_usable_lines(connection, picture_ids)
    yield
    if previous_lines:
        outdated_lines = previous_lines - _load_usable_lines(connection, picture_ids)
        _delete_copies(connection, [(page_id, value) for page_id, _, _, value in outdated_lines])


def _load_usable_lines(
    connection: Connection, picture_ids: Collection[int]
) -> set[tuple[int, int, int, str]]:
    query = select(*texts.c["picture_id", "plugin_id", "position", "value"]).join(plugins)
    query = query.where(is_in_integers(texts.c.picture_id, picture_ids))
    return set(map(tuple, connection.execute(query.where(is_transcriber(), IS_USABLE_LINE))))


def _delete_copies(connection: Connection, lines: Iterable[Sequence[Any]]) -> None:
    """Delete the copies of `lines`, each of which is a page's ID and a value."""
    values_by_page = defaultdict(list)
    for page_id, value in lines:
        values_by_page[page_id].append(_normalize_text(value))
    for page_id, values in values_by_page.items():
        _delete_page_copies(connection, page_id, values)


def _delete_page_copies(connection: Connection, page_id: int, values: Collection[str]) -> None:
    """Delete the unreviewed texts that contain one of `values`, and make their results stale."""
    canvas_id = connection.scalar(select(pictures.c.canvas_id).filter_by(id=page_id))
    member_query = select(pictures.c.id).filter_by(canvas_id=canvas_id)
    member_query = member_query.where(
        (pictures.c.id == page_id) | (pictures.c.parent_id == page_id)
    )
    member_ids = connection.scalars(member_query).all()
    dependent_ids = select(results.c.plugin_id).where(
        is_in_integers(results.c.picture_id, member_ids), results.c.text_source_id.is_not(None)
    )
    query = select(*texts.c["picture_id", "plugin_id", "position", "value"]).where(
        is_in_integers(texts.c.picture_id, member_ids),
        texts.c.plugin_id.in_(dependent_ids),
        texts.c.accepted.is_(None),
    )

    def is_outdated(text: str) -> bool:
        normalized_text = _normalize_text(text)
        return any(value in normalized_text for value in values)

    delete_merged_texts(connection, member_ids, is_outdated)
    for picture_id, plugin_id, position, text in connection.execute(query).all():
        if is_outdated(text):
            connection.execute(
                delete(texts).filter_by(
                    picture_id=picture_id, plugin_id=plugin_id, position=position
                )
            )
            # Undoing the review would otherwise make the result current without its text.
            statement = update(results).filter_by(plugin_id=plugin_id)
            statement = statement.where(results.c.picture_id.in_([picture_id, page_id]))
            connection.execute(statement.values(fingerprint=_STALE_FINGERPRINT))


def _normalize_text(text: str) -> str:
    """Fold the case and pad with spaces, so that a substring matches only whole words."""
    return f" {' '.join(text.casefold().split())} "
