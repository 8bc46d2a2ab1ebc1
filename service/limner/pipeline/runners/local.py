"""The runner for commands: runs one job in the calling process, with no server."""

from limner.application import Application
from limner.pipeline.runners.core import Runner
from limner.pipeline.runners.threaded_job import ProgressCallback, run_all_stages
from limner.store import jobs
from limner.store.jobs import Job, JobRequest


def run_local_job(
    application: Application, request: JobRequest, on_progress: ProgressCallback = lambda _: None
) -> Job:
    """Create a job, run it to its end, update the search indexes and return the job."""
    with Runner(application, is_service=False) as runner:
        plan, problems = runner.build_plan(request.plugins)
        with application.database.write() as connection:
            job = jobs.create_job(connection, request, runner.worker.id)
            jobs.save_problems(connection, job.id, problems)
        with runner.supervise_job(job):
            run_all_stages(runner.worker, job, plan, on_progress)
        runner.worker.update_search()
    with application.database.read() as connection:
        return jobs.find_job(connection, job.uid)
