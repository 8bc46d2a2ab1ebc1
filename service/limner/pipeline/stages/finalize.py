"""The last stage: cleans up after a job that has no work left, and ends it."""

import logging
from collections.abc import Iterable

from sqlalchemy import Connection, func, select

from limner.application import Application
from limner.capabilities import Capability
from limner.pipeline.stages.visibility_notices import list_visibility_notices
from limner.search.derived_data import assign_new_pictures, embed_reviewed_captions
from limner.store import jobs, vector_spaces
from limner.store.erasure import erase_taken_down
from limner.store.jobs import Job, Problem
from limner.store.recipes import Recipe
from limner.store.source_outcomes import record_outcomes
from limner.store.tables import results

log = logging.getLogger(__name__)


def finalize_job(application: Application, job: Job, job_recipes: Iterable[Recipe]) -> None:
    """Erase taken-down data, update derived data, add the final notices and end `job`."""
    with application.database.write() as connection:
        erase_taken_down(connection)
    application.cache.purge_taken_down()
    application.cache.delete_unused_documents()
    application.cache.evict_images(recount=True)
    embed_reviewed_captions(application.database, application.search.encoders)
    assign_new_pictures(application.database)
    with application.database.write() as connection:
        job = jobs.find_job(connection, job.uid)
        if job.finished_at:
            return
        for recipe in job_recipes:
            if missing_count := vector_spaces.switch_space_if_complete(connection, recipe):
                cause = (
                    f"Search keeps the earlier vectors of {recipe.name} until "
                    f"{missing_count:,} more pictures have new ones. "
                    "Enrich the other sources with the same settings."
                )
                jobs.save_problems(connection, job.id, [Problem(None, None, cause, "notice")])
            if Capability.CAPTIONING in recipe.capabilities:
                jobs.save_problems(
                    connection, job.id, _list_discarded_captions(connection, job, recipe)
                )
        jobs.save_problems(connection, job.id, list_visibility_notices(connection, job))
        # Before the job's state is decided, since this may turn failures into skips.
        record_outcomes(connection, job.id, job.request, "done")
        nothing_read = not any(job.counts.values()) and jobs.has_failures(connection, job.id)
        jobs.end_job(connection, job.id, "failed" if nothing_read else "done")
    log.info("Job ended", extra={"job": job.uid, "counts": job.counts})


def _list_discarded_captions(connection: Connection, job: Job, recipe: Recipe) -> list[Problem]:
    """Return a notice for each reason for which the captioner skipped pictures in this job.

    Those canvases count as done if another plugin succeeded, so nothing else reports them.
    """
    query = select(results.c.skipped, func.count()).filter_by(recipe_id=recipe.id)
    query = query.where(results.c.skipped.is_not(None), results.c.created_at >= int(job.created_at))
    return [
        Problem(None, None, f"{reason} Pictures: {count:,}.", "notice")
        for reason, count in connection.execute(query.group_by(results.c.skipped))
    ]
