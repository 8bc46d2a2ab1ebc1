"""The picture page, the fragments that it loads, and the comparison of a motif match."""

from collections import defaultdict

from flask import Blueprint, render_template, request

from limner.capabilities import Capability
from limner.errors import NotFoundError, UsageError
from limner.explore import trends
from limner.search.engine import Query
from limner.search.filters import Filters
from limner.search.motif.search import PictureCrop, parse_box
from limner.store import page_queries, providers
from limner.store.match_records import attach_matches
from limner.store.records import PictureRecord, SearchHits, StoredFinding, find_record
from limner.store.reviewed_texts import load_reviewed_texts
from limner.store.visibility import Audience
from limner.training.attribution.evidence import build_page_evidence
from limner.training.report_images import ReportImageRenderer
from limner.training.reports import format_verdict
from limner.web.context import get_application, get_audience, get_urls, read_database, require_staff
from limner.web.errors import PAGE_ADVICE, format_error_message
from limner.web.pages.display_names import load_tag_names

blueprint = Blueprint("picture", __name__, url_prefix="/pictures")

_SIMILAR_PICTURE_COUNT = 12
_MAX_YEARLY_TIMELINE_YEARS = 30
_EVIDENCE_PATCH_COUNT = 5


@blueprint.get("/<id>")
def show_picture(id: str) -> str:
    """Show a picture with its findings, regions, matches and source."""
    audience = get_audience()
    with read_database() as connection:
        (record,) = attach_matches(connection, audience, [find_record(connection, audience, id)])
        regions = page_queries.load_region_records(connection, audience, record)
        lines = [text for text in record.texts if text.is_line]
        transcriber = lines[0].provenance.plugin if lines else None
        if not lines and audience is Audience.STAFF:
            # A reviewer can restore rejected lines.
            reviewed_texts = load_reviewed_texts(connection, record.id)
            transcriber = next((text.plugin for text in reviewed_texts if text.is_line), None)
        captioners = providers.list_providers(connection, Capability.CAPTIONING)
        matcher = providers.find_provider(connection, Capability.MOTIF_MATCHING)
        classifier = providers.find_provider(connection, Capability.PATCH_CLASSIFICATION)
    confident_tags, uncertain_tags = _partition_tags(record)
    has_attribution = any(tag.provenance.plugin == classifier for tag in record.tags)
    return render_template(
        "picture.html",
        record=record,
        regions=regions,
        confident_tags=confident_tags,
        uncertain_tags=uncertain_tags,
        selected_box=parse_box(request.args.get("box")),
        urls=get_urls(),
        captioners=captioners,
        transcriber=transcriber,
        page_lines=[text.value for text in lines if text.published],
        other_texts=[text for text in record.texts if not text.is_line],
        has_motifs=matcher is not None,
        attribution_plugin=classifier if has_attribution else None,
    )


@blueprint.get("/<id>/alike")
def show_similar_pictures(id: str) -> str:
    """Render the fragment with the picture's nearest neighbours."""
    record = _find_picture(id)
    query = Query(like=id, limit=_SIMILAR_PICTURE_COUNT, with_lines=False)
    try:
        hits = get_application().search.search_pictures(query, get_audience())
    except UsageError:
        hits = SearchHits()
    return render_template("fragments/similar_pictures.html", record=record, hits=hits)


@blueprint.get("/<id>/timeline")
def show_timeline(id: str) -> str:
    """Render the fragment with the most similar picture of each year or decade."""
    # Raises 404 for a picture that is not visible, which the `except` below would hide.
    _find_picture(id)
    application = get_application()
    years = application.search.count_facets(Filters(), get_audience()).years
    year_span = max(years) - min(years) if years else 0
    period_unit: trends.PeriodUnit = "decade" if year_span > _MAX_YEARLY_TIMELINE_YEARS else "year"
    try:
        timeline = trends.build_timeline(
            application, get_audience(), get_urls(), Query(like=id), period_unit
        )
    except UsageError:
        timeline = None
    return render_template("fragments/timeline.html", timeline=timeline)


@blueprint.get("/<id>/print-shop")
def show_attribution(id: str) -> str:
    """Render the fragment with the primary patch classifier's verdict and evidence."""
    require_staff()
    _find_picture(id)
    try:
        with read_database() as connection:
            evidence = build_page_evidence(connection, id)
            classifier = providers.find_provider(connection, Capability.PATCH_CLASSIFICATION)
    except NotFoundError as error:
        error_message = format_error_message(error, PAGE_ADVICE)
        return render_template("fragments/attribution.html", error_message=error_message)

    def get_label_name(slug: str) -> str:
        tag = f"{classifier}:{slug}"
        return load_tag_names([tag]).get(tag, slug)

    return render_template(
        "fragments/attribution.html",
        error_message=None,
        evidence=evidence,
        get_label_name=get_label_name,
        verdict=format_verdict(evidence.verdict, get_label_name),
        patches=evidence.patches[:_EVIDENCE_PATCH_COUNT],
        image_renderer=ReportImageRenderer(get_application()),
    )


@blueprint.get("/<id>/motif/<hit>")
def show_motif_match(id: str, hit: str) -> str:
    """Compare a picture, or a box on it, with the matching picture `hit`."""
    record = _find_picture(id)
    hit_record = _find_picture(hit)
    crop = PictureCrop(id, parse_box(request.args.get("box")))
    match = get_application().search.match_motif(get_audience(), crop, hit_record)
    return render_template("motif.html", record=record, hit_record=hit_record, match=match)


def _find_picture(uid: str) -> PictureRecord:
    with read_database() as connection:
        return find_record(connection, get_audience(), uid, "none")


def _partition_tags(record: PictureRecord) -> tuple[list[StoredFinding], list[StoredFinding]]:
    """Return the published or reviewed tags, and the others, each ordered by plugin.

    A tag with several boxes is represented by its highest-scoring finding.
    """
    findings_by_tag = defaultdict(list)
    for finding in sorted(record.tags, key=lambda finding: finding.provenance.plugin):
        findings_by_tag[finding.provenance.plugin, finding.value].append(finding)
    confident_tags = []
    uncertain_tags = []
    for findings in findings_by_tag.values():
        best_finding = max(findings, key=lambda finding: (finding.published, finding.score))
        if any(finding.review or finding.published for finding in findings):
            confident_tags.append(best_finding)
        else:
            uncertain_tags.append(best_finding)
    return confident_tags, uncertain_tags
