"""The routes for jobs. All require an administrator's token."""

from collections.abc import Iterable
from typing import Annotated, Any

from flask import Blueprint
from pydantic import BaseModel, ConfigDict, Field

from limner import limits
from limner.operations import jobs as job_operations
from limner.pipeline import dry_run
from limner.pipeline.dry_run import Survey
from limner.publish.schemas import JobView, ProblemView, build_job_view
from limner.store import jobs
from limner.store.jobs import Job, Problem
from limner.web.context import (
    get_application,
    get_current_user,
    get_urls,
    read_database,
    require_administrator,
)
from limner.web.openapi import document_route, require_json
from limner.web.queries import Paging

job_routes = Blueprint("jobs", __name__, url_prefix="/api/v1/jobs")
job_routes.before_request(require_administrator)
job_routes.before_request(require_json)

_MAX_INLINE_PROBLEMS = 1000


class NewJob(BaseModel):
    """An enrichment request."""

    model_config = ConfigDict(extra="forbid")

    sources: Annotated[list[str], Field(min_length=1, max_length=limits.MAX_SOURCES_PER_JOB)]
    plugins: list[str] | None = None
    public: bool = False
    hold: bool = Field(
        default=False, description="Show new manifests only with a token until they are published."
    )
    sample: Annotated[int, Field(ge=1, le=10**6)] | None = None


class JobList(BaseModel):
    """A page of jobs."""

    items: list[JobView]
    next: str | None


class ProblemList(BaseModel):
    """A page of a job's problems."""

    items: list[ProblemView]
    next: str | None


@job_routes.post("")
@document_route(JobView, status=202, requires_token=True, tag="jobs")
def submit_job(json: NewJob) -> Any:
    """Submit manifests or collections to be enriched."""
    job = job_operations.submit_enrichment(
        get_application(),
        json.sources,
        json.plugins,
        author=get_current_user().name,
        public=json.public,
        hold=json.hold,
        sample=json.sample,
    )
    return build_accepted_response(job)


@job_routes.post("/estimate")
@document_route(Survey, requires_token=True, tag="jobs")
def estimate_job(json: NewJob) -> Survey:
    """Count a job's images, and estimate its time and disk use. Reads for at most 25 s."""
    job_request = job_operations.build_job_request(
        get_application(),
        json.sources,
        json.plugins,
        public=json.public,
        hold=json.hold,
        sample=json.sample,
        author=get_current_user().name,
    )
    return dry_run.estimate_job(get_application(), job_request, limits.ESTIMATE_TIMEOUT_SECONDS)


@job_routes.post("/<id>/retry")
@document_route(JobView, status=202, requires_token=True, tag="jobs")
def retry_job(id: str) -> Any:
    """Submit a job's failed items as a new job."""
    return build_accepted_response(job_operations.submit_retry(get_application(), id))


@job_routes.post("/<id>/cancel")
@document_route(JobView, requires_token=True, tag="jobs")
def cancel_job(id: str) -> JobView:
    """Stop a job. Finished results are kept."""
    return _build_view(job_operations.cancel_job(get_application(), id))


@job_routes.get("")
@document_route(JobList, requires_token=True, tag="jobs")
def list_jobs(query: Paging) -> JobList:
    """List the jobs, newest first, without their problems."""
    with read_database() as connection:
        recent_jobs = jobs.list_recent_jobs(connection, query.limit, query.cursor_value)
    return JobList(
        items=[_build_view(job) for job in recent_jobs],
        next=query.get_next_key_cursor([job.id for job in recent_jobs]),
    )


@job_routes.get("/<id>")
@document_route(JobView, requires_token=True, tag="jobs")
def get_job(id: str) -> JobView:
    """Get a job's state, counts and first thousand problems."""
    with read_database() as connection:
        job = jobs.find_job(connection, id)
        problems = dict(jobs.read_problems(connection, job.id, limit=_MAX_INLINE_PROBLEMS))
    return _build_view(job, problems.values())


@job_routes.get("/<id>/problems")
@document_route(ProblemList, requires_token=True, tag="jobs")
def list_problems(id: str, query: Paging) -> ProblemList:
    """List all problems of a job."""
    with read_database() as connection:
        job = jobs.find_job(connection, id)
        problems_by_id = dict(
            jobs.read_problems(connection, job.id, query.cursor_value, query.limit)
        )
    return ProblemList(
        items=build_job_view(job, problems_by_id.values()).problems,
        next=query.get_next_key_cursor(list(problems_by_id)),
    )


def build_accepted_response(job: Job) -> Any:
    """Return the 202 response for a submitted job, with its URL in `Location`."""
    return _build_view(job), 202, {"Location": f"{get_urls().base}/api/v1/jobs/{job.uid}"}


def _build_view(job: Job, problems: Iterable[Problem] = ()) -> JobView:
    return build_job_view(job, problems, get_application().get_wait_reason(job))
