"""The JSON schemas of pictures, search results and jobs, shared by the CLI and the API."""

from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Literal

from pydantic import BaseModel, Field, TypeAdapter

from limner.iiif.image_requests import build_max_size_url
from limner.iiif.model import LocalImage
from limner.iiif.values import Json, Rect
from limner.publish.urls import UrlBuilder
from limner.sdk import Usage
from limner.store.jobs import Job, JobState, Problem
from limner.store.records import PictureRecord, ReviewStatus, SearchHit, SearchHits
from limner.store.visibility import Audience
from limner.text import replace_invalid_characters

SCORE_DECIMALS = 4

_USAGE_ADAPTER = TypeAdapter(dict[str, Usage])


class TagView(BaseModel):
    """A tag of a picture. `box` is in canvas coordinates."""

    plugin: str
    label: str
    score: float
    published: bool
    box: Rect | None
    review: ReviewStatus | None


class TextView(BaseModel):
    """A text of a picture, such as a caption. `box` is in canvas coordinates."""

    plugin: str
    value: str
    line: int = Field(description="Its number among the plugin's texts on the picture.")
    score: float
    published: bool
    box: Rect | None
    review: ReviewStatus | None


class PictureView(BaseModel):
    """A picture with its credits and findings. `region` is null for a whole image."""

    id: str
    manifest: str
    canvas: str
    image: str
    region: Rect | None
    label: str
    year: int | None
    year_end: int | None
    identifier: str | None
    homepage: str | None
    rights: str | None
    attribution: str | None
    provider: str | None
    text_share: float | None
    tags: list[TagView]
    texts: list[TextView]


class HitView(PictureView):
    """A search hit. Only a motif search sets `box`, `inliers` and `mirrored`."""

    score: float | None
    box: Rect | None = None
    terms: list[str] = []
    inliers: int | None = None
    mirrored: bool | None = None


class SearchView(BaseModel):
    """One page of search hits. `next` is the cursor of the next page."""

    hits: list[HitView]
    terms: list[str] = []
    next: str | None = None


class Counts(BaseModel):
    """A job's canvases by outcome. `canvases` is the sum of the other four."""

    canvases: int
    done: int
    unchanged: int
    skipped: int
    failed: int


class ProblemView(BaseModel):
    """A failure, skip or notice that a job reported for a source or canvas."""

    source: str | None
    canvas: str | None
    cause: str
    outcome: Literal["failed", "skipped", "notice"]


class JobView(BaseModel):
    """The state and progress of a job."""

    id: str
    state: JobState
    sources: list[str]
    plugins: list[str]
    counts: Counts
    pending: int
    reading: bool
    seconds_left: int | None
    waiting_for: str | None
    created: datetime
    finished: datetime | None
    problems: list[ProblemView]
    usage: dict[str, Usage]


def build_picture_view(record: PictureRecord, urls: UrlBuilder, audience: Audience) -> PictureView:
    """Convert a record to its JSON schema."""
    return PictureView.model_validate(serialize_picture(record, urls, audience))


def build_search_view(hits: SearchHits, urls: UrlBuilder, audience: Audience) -> SearchView:
    """Convert search hits to their JSON schema, without a cursor."""
    return SearchView(
        hits=[build_hit_view(hit, urls, audience) for hit in hits], terms=list(hits.terms)
    )


def build_hit_view(hit: SearchHit, urls: UrlBuilder, audience: Audience) -> HitView:
    """Convert a search hit to its JSON schema. A motif's box is in canvas coordinates."""
    fields = serialize_picture(hit.record, urls, audience)
    fields["score"] = None if hit.score is None else round(hit.score, SCORE_DECIMALS)
    fields["terms"] = hit.terms
    if hit.match:
        area = hit.record.area
        fields["box"] = hit.match.box.to_pixels(area) if area else None
        fields["inliers"] = hit.match.inliers
        fields["mirrored"] = hit.match.mirrored
    return HitView.model_validate(fields)


def build_job_view(
    job: Job, problems: Iterable[Problem], waiting_for: str | None = None
) -> JobView:
    """Convert a job to its JSON schema. `waiting_for` says which worker the job lacks."""
    return JobView(
        id=job.uid,
        state=job.state,
        sources=list(job.request.sources),
        plugins=list(job.request.plugins),
        counts=Counts.model_validate({"canvases": sum(job.counts.values()), **job.counts}),
        pending=job.pending_count,
        usage=_USAGE_ADAPTER.validate_python(job.usage),
        reading=job.is_reading and not job.has_ended,
        seconds_left=job.estimate_remaining_seconds(),
        waiting_for=waiting_for,
        created=datetime.fromtimestamp(job.created_at, UTC),
        finished=datetime.fromtimestamp(job.finished_at, UTC) if job.finished_at else None,
        problems=[
            ProblemView.model_validate(problem, from_attributes=True) for problem in problems
        ],
    )


def get_image_location(record: PictureRecord, urls: UrlBuilder, audience: Audience) -> str:
    """Return the image's URL. For a local file, staff get its path instead."""
    if url := record.stored_image.get("url"):
        return str(url)
    image = record.image
    if isinstance(image, LocalImage):
        if audience is Audience.STAFF:
            is_copy = record.kind == "document" and "://" in record.location
            return record.location if is_copy else replace_invalid_characters(image.path)
        return urls.build_image_url(record.image_owner_uid)
    if image.service:
        return build_max_size_url(image.service, image.region)
    return str(image.url)


def serialize_picture(record: PictureRecord, urls: UrlBuilder, audience: Audience) -> Json:
    """Return the fields of `PictureView` as a dictionary, without the cost of validation."""
    credits = record.credits
    return {
        "id": record.uid,
        "manifest": urls.get_source_manifest_url(record),
        "canvas": urls.get_canvas_id(record),
        "image": get_image_location(record, urls, audience),
        "region": record.region,
        "label": record.label,
        "year": record.year,
        "year_end": record.year_end,
        "identifier": credits.identifier,
        "homepage": credits.homepage,
        "rights": credits.rights,
        "attribution": credits.attribution,
        "provider": credits.provider,
        "text_share": record.text_share,
        "tags": [
            {
                "plugin": tag.provenance.plugin,
                "label": tag.value,
                "score": round(tag.score, SCORE_DECIMALS),
                "published": tag.published,
                "box": tag.box,
                "review": tag.review,
            }
            for tag in record.tags
        ],
        "texts": [
            {
                "plugin": text.provenance.plugin,
                "value": text.value,
                "line": text.number,
                "score": round(text.score, SCORE_DECIMALS),
                "published": text.published,
                "box": text.box,
                "review": text.review,
            }
            for text in record.texts
        ],
    }
