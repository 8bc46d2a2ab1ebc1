"""Applies the moves and deletions of a job's Change Discovery streams, and stores their states."""

from collections.abc import Mapping, Sequence

from sqlalchemy import Connection

from limner.pipeline.job_context import JobContext, open_reader_transaction
from limner.sources.crawl_results import StreamUpdate
from limner.store import jobs, streams
from limner.store.database import iter_chunks
from limner.store.jobs import Problem
from limner.store.streams import StreamState


def apply_moves(context: JobContext, update: StreamUpdate) -> None:
    """Relocate the manifests that the stream has moved, before they are read at their new URLs."""
    job_id = context.job.id
    for moves in iter_chunks(update.changes.old_url_by_new_url.items()):
        with open_reader_transaction(context, concurrent=False) as connection:
            for new_url, old_url in moves:
                if streams.move_member(connection, old_url, new_url, update.ancestor_urls, job_id):
                    cause = (
                        f"{new_url} was at {old_url}. It keeps its ids, reviews and restrictions."
                    )
                    jobs.save_problems(
                        connection, job_id, [Problem(new_url, None, cause, "notice")]
                    )


def report_empty_stream(context: JobContext, update: StreamUpdate) -> None:
    """Add a notice if the stream was read completely, and lists nothing."""
    if not (update.changes.members or update.changes.error):
        cause = f"The stream {update.location} lists no manifest or collection at present."
        with open_reader_transaction(context) as connection:
            jobs.save_problems(connection, context.job.id, [Problem(None, None, cause, "notice")])


def save_stream_state(
    connection: Connection, update: StreamUpdate, unread_sources: Mapping[str, Sequence[str]]
) -> None:
    """Store the stream's new position, once the job has read everything that it lists.

    `unread_sources` has the ancestors of each location that was not stored; the next job requests
    those again. Failed canvases need no record, because every job checks all stored canvases.
    """
    changes = update.changes
    unread_urls = {
        location
        for location, ancestor_urls in unread_sources.items()
        if location in changes.changed_urls or update.location in ancestor_urls
    }
    state = StreamState(
        changes.members, changes.deleted_urls, unread_urls - {update.location}, changes.position
    )
    if state != update.previous_state:
        streams.save_stream_state(connection, update.location, state)
