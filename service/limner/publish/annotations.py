"""Converts published findings to Web Annotations, in a form that common viewers all display."""

import html
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from datetime import UTC, datetime

from limner.capabilities import Capability
from limner.iiif.values import Json, Rect
from limner.publish.urls import UrlBuilder
from limner.store.records import PictureRecord, StoredFinding
from limner.store.tables import TEXT_LABEL
from limner.text import get_primary_language

WEB_ANNOTATION_CONTEXT = "http://www.w3.org/ns/anno.jsonld"
TEXT_GRANULARITY_CONTEXT = "http://iiif.io/api/extension/text-granularity/context.json"

_EXTENSION_KEYS = (
    "generator",
    "reviewed",
    "score",
    "tag",
    "concept",
    "match",
    "matchManifest",
    "mirrored",
    "textGranularity",
)
# Presentation 2 has no `supplementing`: it paints a transcription on the canvas.
_PRESENTATION_2_TYPES = {
    "tagging": ("oa:tagging", "oa:Tag"),
    "commenting": ("oa:commenting", "dctypes:Text"),
    "supplementing": ("sc:painting", "cnt:ContentAsText"),
}
_CAPTION_NOTICES = {
    "en": "machine-written",
    "nl": "automatisch geschreven",
    "de": "maschinell verfasst",
    "fr": "rédigé automatiquement",
}
_EDITED_CAPTION_NOTICES = {
    "en": "machine-written, edited",
    "nl": "automatisch geschreven, bewerkt",
    "de": "maschinell verfasst, bearbeitet",
    "fr": "rédigé automatiquement, corrigé",
}
_MATCH_PREFIXES = {"en": "Also in:", "nl": "Ook in:", "de": "Auch in:", "fr": "Aussi dans :"}
_MIRRORED_MATCH_PREFIXES = {
    "en": "Mirrored in:",
    "nl": "Gespiegeld in:",
    "de": "Gespiegelt in:",
    "fr": "Inversé dans :",
}


def build_jsonld_context(urls: UrlBuilder) -> Json:
    """Build the JSON-LD context that defines the keys that Limner adds to an annotation."""
    namespace = f"{urls.context_url}#"
    return {
        "@context": {
            "score": {
                "@id": f"{namespace}score",
                "@type": "http://www.w3.org/2001/XMLSchema#double",
            },
            "tag": f"{namespace}tag",
            "reviewed": f"{namespace}reviewed",
            "concept": {"@id": "http://purl.org/dc/terms/subject", "@type": "@id"},
            "match": {"@id": "http://purl.org/dc/terms/relation", "@type": "@id"},
            "matchManifest": {"@id": f"{namespace}matchManifest", "@type": "@id"},
            "mirrored": f"{namespace}mirrored",
            "model": f"{namespace}model",
            "modelRevision": f"{namespace}modelRevision",
            "softwareVersion": "http://schema.org/softwareVersion",
            "generator": {"@id": "http://www.w3.org/ns/activitystreams#generator", "@type": "@id"},
        }
    }


def build_annotations(record: PictureRecord, urls: UrlBuilder, language: str) -> Iterator[Json]:
    """Yield an annotation for each published tag, text and match of `record`.

    An ID consists of the picture, the plugin and the label, so it survives reruns and new models.
    """
    # Tags with a box are numbered. Unpublished ones count too, so that publishing one does not
    # change the IDs of the others.
    occurrences: Counter[tuple[str, str]] = Counter()

    def append_number(finding: StoredFinding, name: str) -> str:
        occurrences[finding.provenance.plugin, name] += 1
        return f"{name}.{occurrences[finding.provenance.plugin, name]}"

    for tag in record.tags:
        name = append_number(tag, tag.value) if tag.box else tag.value
        if tag.published:
            yield _build_annotation(record, tag, name, urls, _build_tag_fields(tag, language))
    for text in record.texts:
        if text.published and not text.is_line:
            body = build_text_body(_add_caption_notice(text, language), text.language)
            fields = {"motivation": "commenting", "body": body}
            yield _build_annotation(record, text, f"{TEXT_LABEL}.{text.number}", urls, fields)
    for match, other_record in record.matches:
        if match.published:
            fields = _build_match_fields(match, other_record, urls, language)
            yield _build_annotation(record, match, other_record.uid, urls, fields)
    for text in record.texts:
        if text.published and text.is_line:
            yield build_line_annotation(record, text, urls)


def build_line_annotation(record: PictureRecord, line: StoredFinding, urls: UrlBuilder) -> Json:
    """Build the annotation of one line of the page's transcription."""
    fields = {
        "motivation": "supplementing",
        "textGranularity": "line",
        "body": build_text_body(line.value, line.language),
    }
    return _build_annotation(record, line, f"{TEXT_LABEL}.{line.number}", urls, fields)


def list_contexts(annotations: Iterable[Json], urls: UrlBuilder, *api_contexts: str) -> list[str]:
    """Return the `@context` of a document with `annotations`. Extensions must precede the API."""
    has_lines = any("textGranularity" in annotation for annotation in annotations)
    return [urls.context_url, *([TEXT_GRANULARITY_CONTEXT] if has_lines else []), *api_contexts]


def build_target(record: PictureRecord, box: Rect | None, urls: UrlBuilder) -> str:
    """Build a target from the unmodified canvas ID, which viewers compare as a string.

    Viewers draw nothing for a target without `box`.
    """
    canvas_id = urls.get_canvas_id(record)
    return f"{canvas_id}#xywh={','.join(map(str, box))}" if box else canvas_id


def build_text_body(text: str, language: str | None) -> Json:
    """Build a `TextualBody`. Text that could be markup is sent as escaped HTML."""
    body = {"type": "TextualBody", "value": text, "format": "text/plain", "language": language}
    # Clover assigns even plain text to innerHTML.
    if "<" in text:
        body |= {"value": f"<span>{html.escape(text)}</span>", "format": "text/html"}
    return _remove_nulls(body)


def neutralize_html(text: str) -> str:
    """Replace `<` in a label or metadata value, which a viewer could otherwise render as HTML."""
    return text.replace("<", "\u2039")


def get_tag_name(tag: StoredFinding, language: str) -> tuple[str, str | None]:
    """Return the display name of the tag's label, and the language of that name."""
    return get_label_name(tag.value, tag.names, language)


def get_label_name(
    slug: str, names: Mapping[str, str] | None, language: str
) -> tuple[str, str | None]:
    """Return the best name for `language`, and its language. Without `names`, use the slug."""
    if not names:
        return slug.replace("-", " "), None
    selected_language = _select_language(language, names)
    return names[selected_language], selected_language


def build_software_agent(plugin_name: str, urls: UrlBuilder) -> Json:
    """Build the `Software` agent that stands for a plugin."""
    return {
        "id": urls.build_generator_url(plugin_name),
        "type": "Software",
        "name": f"Limner {plugin_name}",
    }


def build_generator_document(plugin_name: str, urls: UrlBuilder) -> Json:
    """Build the document that the `generator` ID of a plugin's annotations resolves to."""
    return {"@context": WEB_ANNOTATION_CONTEXT, **build_software_agent(plugin_name, urls)}


def convert_to_presentation_2(annotation: Json) -> Json:
    """Convert a Web Annotation to an Open Annotation, as used by Presentation 2."""
    body = annotation["body"]
    motivation, resource_type = _PRESENTATION_2_TYPES[annotation["motivation"]]
    return {
        "@id": annotation["id"],
        "@type": "oa:Annotation",
        "motivation": motivation,
        "resource": {
            "@type": resource_type,
            "chars": body["value"],
            **{key: body[key] for key in ("format", "language") if key in body},
        },
        "on": annotation["target"],
        **{key: annotation[key] for key in _EXTENSION_KEYS if key in annotation},
    }


def _build_annotation(
    record: PictureRecord, finding: StoredFinding, name: str, urls: UrlBuilder, fields: Json
) -> Json:
    """Add the fields that every annotation has to the `fields` of one kind of finding."""
    annotation = {
        "id": urls.build_annotation_url(record.uid, finding.provenance.plugin, name),
        "type": "Annotation",
        **fields,
        "target": build_target(record, finding.box or record.area, urls),
        "reviewed": finding.review is not None,
    }
    # A finding that a person added has no version.
    if finding.provenance.version:
        annotation |= _build_provenance_fields(finding, urls)
    return _remove_nulls(annotation)


def _build_tag_fields(tag: StoredFinding, language: str) -> Json:
    label = {code: [neutralize_html(name)] for code, name in (tag.names or {}).items()}
    return {
        "label": label or None,
        "motivation": "tagging",
        "body": build_text_body(*get_tag_name(tag, language)),
        "tag": f"{tag.provenance.plugin}:{tag.value}",
        # A second body for the concept would crash Mirador 4.0.
        "concept": tag.uri,
    }


def _build_match_fields(
    match: StoredFinding, other_record: PictureRecord, urls: UrlBuilder, language: str
) -> Json:
    prefixes = _MIRRORED_MATCH_PREFIXES if match.mirrored else _MATCH_PREFIXES
    body_language = _select_language(language, prefixes)
    text = f"{prefixes[body_language]} {other_record.title}"
    if other_record.year is not None and other_record.year == other_record.year_end:
        text += f" ({other_record.year})"
    return {
        # Viewers do not list annotations with the motivation `linking`.
        "motivation": "commenting",
        "body": build_text_body(text, body_language),
        "match": build_target(other_record, other_record.area, urls),
        "matchManifest": urls.get_source_manifest_url(other_record),
        "mirrored": match.mirrored,
    }


def _build_provenance_fields(finding: StoredFinding, urls: UrlBuilder) -> Json:
    provenance = finding.provenance
    created_at = datetime.fromtimestamp(finding.created_at or 0, UTC)
    generator = {
        **build_software_agent(provenance.plugin, urls),
        "softwareVersion": provenance.version,
        "model": provenance.model,
        "modelRevision": provenance.revision,
    }
    return {
        "created": created_at.strftime("%Y-%m-%dT%H:%M:%SZ"),
        "generator": _remove_nulls(generator),
        "score": round(finding.score, 4),
    }


def _add_caption_notice(text: StoredFinding, language: str) -> str:
    """Mark a generated caption as machine-written in the body, which is all that viewers show."""
    is_caption = Capability.CAPTIONING in text.provenance.capabilities
    is_edited = text.review == "edited"
    is_written_by_person = is_edited and not text.provenance.version
    if not is_caption or is_written_by_person:
        return text.value
    notices = _EDITED_CAPTION_NOTICES if is_edited else _CAPTION_NOTICES
    return f"{text.value} ({notices[_select_language(language, notices)]})"


def _select_language(language: str, available: Collection[str]) -> str:
    """Prefer `language`, then its primary subtag, then English, then the first of `available`."""
    candidates = (language, get_primary_language(language), "en", *available)
    return next(candidate for candidate in candidates if candidate in available)


def _remove_nulls(node: Json) -> Json:
    return {key: value for key, value in node.items() if value is not None}
