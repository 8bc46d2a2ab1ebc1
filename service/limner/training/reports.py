"""Renders self-contained HTML reports, and model cards as Markdown."""

from collections.abc import Callable, Sequence
from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined, select_autoescape

from limner.application import Application
from limner.sdk.patches import UNKNOWN_SHOP
from limner.store.models import ModelVersion
from limner.store.records import load_records
from limner.store.tables import pictures
from limner.store.visibility import Audience
from limner.training.attribution.patch_repository import get_classifier_name
from limner.training.attribution.schemas import Book, PageEvidence, Verdict
from limner.training.evaluation import Evaluation
from limner.training.report_images import ReportImageRenderer

CONTENT_SECURITY_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_PALETTE = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#8c8c8c", "#b8a800")
_MAX_CONFUSION_MATRIX_LABELS = 25


@cache
def get_template_environment() -> Environment:
    """Return the Jinja environment for the report templates."""
    environment = Environment(
        loader=PackageLoader("limner.training"),
        autoescape=select_autoescape(),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "format_fraction": _format_fraction,
        "format_verdict": format_verdict,
        "render_patch": lambda spot, renderer: renderer.render_patch(spot),
    }
    environment.globals |= {"content_security_policy": CONTENT_SECURITY_POLICY, "palette": _PALETTE}
    return environment


def render_evaluation_report(application: Application, evaluation: Evaluation) -> str:
    """Render an evaluation, omitting pictures that have since been taken down."""
    is_mistake = pictures.c.uid.in_([mistake.picture for mistake in evaluation.mistakes])
    with application.database.read() as connection:
        records = load_records(connection, Audience.STAFF, is_mistake)
        titles = {record.uid: record.label for record in records}
    renderer = ReportImageRenderer(application)
    mistakes = [
        (mistake, titles[mistake.picture], renderer.render_thumbnail(mistake.picture))
        for mistake in evaluation.mistakes
        if mistake.picture in titles
    ]
    matrix_labels, matrix_counts = _build_confusion_matrix(evaluation)
    return _render_template(
        "evaluation.html",
        evaluation=evaluation,
        mistakes=mistakes,
        matrix_labels=matrix_labels,
        matrix_counts=matrix_counts,
        renderer=renderer,
    )


def render_model_card(version: ModelVersion, evaluation: Evaluation | None) -> str:
    """Render the README of an exported model."""
    return _render_template(
        "card.md", card=version.card, version=version.version, evaluation=evaluation
    )


def render_books_report(application: Application, books: Sequence[Book]) -> str:
    """Render each book with its nearest books and their matching patches."""
    return _render_template(
        "books.html",
        books=books,
        notice=get_training_notice(application),
        renderer=ReportImageRenderer(application),
    )


def render_evidence_report(application: Application, page: PageEvidence) -> str:
    """Render the heat map and the most influential patches of one page."""
    return _render_template("evidence.html", page=page, renderer=ReportImageRenderer(application))


def get_training_notice(application: Application) -> str | None:
    """Return the primary patch classifier's notice, which it has while it is untrained."""
    with application.database.read() as connection:
        name = get_classifier_name(connection)
    # In a cluster, the plugin may be installed only on the workers.
    if name not in application.registry.names:
        return None
    return application.registry.create_plugin(name).notice


def format_verdict(verdict: Verdict, get_shop_name: Callable[[str], str] = str) -> str:
    """Format a verdict, as a fact only if it is accepted. `get_shop_name` maps slugs to names."""
    name = get_shop_name(verdict.shop)
    score = f"{verdict.confidence:.2f}"
    if verdict.status == "accepted":
        return f"By {name}, according to a reviewer"
    if verdict.status == "rejected":
        return f"No attribution: a reviewer rejected {name}"
    if verdict.status == "suggested":
        return f"Unconfirmed: possibly {name} (score {score})"
    if verdict.shop == UNKNOWN_SHOP:
        return "No attribution: no known shop matches closely"
    threshold = f"{verdict.threshold:.2f}"
    return f"No attribution: the best score, {score}, is below the threshold of {threshold}"


def _render_template(name: str, **context: object) -> str:
    return get_template_environment().get_template(name).render(context)


def _format_fraction(value: float | None) -> str:
    return "\N{EN DASH}" if value is None else f"{value:.2f}"


def _build_confusion_matrix(evaluation: Evaluation) -> tuple[list[str], dict[tuple[str, str], int]]:
    """Return the labels to show, preferring confused ones, and the counts by (true, predicted)."""
    counts = {
        (confusion.label, confusion.predicted): confusion.count
        for confusion in evaluation.confusions
    }
    confused_labels = [label for pair in counts for label in pair]
    labels = list(dict.fromkeys([*confused_labels, *evaluation.per_label]))
    for slug, metrics in evaluation.per_label.items():
        counts[slug, slug] = round((metrics.recall or 0) * metrics.pictures)
    return sorted(labels[:_MAX_CONFUSION_MATRIX_LABELS]), counts
