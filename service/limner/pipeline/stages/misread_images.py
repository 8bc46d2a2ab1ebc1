"""Before a job reads its sources, makes the pictures that an earlier version misread stale."""

from collections.abc import Collection

from limner.identity.misread_images import MisreadImageChecker
from limner.pipeline.job_context import JobContext, open_reader_transaction
from limner.store import jobs
from limner.store.database import iter_chunks
from limner.store.jobs import Problem
from limner.store.unchecked_images import list_unchecked_ids

_BATCH_SIZE = 100


def reset_misread_images(context: JobContext, sources: Collection[str]) -> None:
    """Check the unchecked pictures of `sources` and those that are taken down, and report them."""
    database = context.app.database
    with database.read() as connection:
        picture_ids = list_unchecked_ids(connection, sources)
    checker = MisreadImageChecker(database, context.app.cache, context.client)
    misread_count = 0
    for batch in iter_chunks(picture_ids, _BATCH_SIZE):
        if context.stop_event.is_set():
            break
        misread_count += len(checker.reset_misread_pictures(batch))
    if misread_count:
        cause = (
            f"Pictures whose files an earlier version misread: {misread_count}. "
            "Their results are replaced, and their ids, reviews and restrictions are kept."
        )
        with open_reader_transaction(context) as connection:
            jobs.save_problems(connection, context.job.id, [Problem(None, None, cause, "notice")])
