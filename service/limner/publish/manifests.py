"""Builds enriched manifests: the source's document, with Limner's additions appended."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from sqlalchemy import Connection, Row

from limner.iiif.canvas_nodes import generate_canvas_keys, group_canvas_nodes
from limner.iiif.paintings import read_paintings
from limner.iiif.values import Json, ensure_list, get_id, get_size, list_objects, parse_json
from limner.publish.annotation_pages import ANNOTATIONS_LABEL, build_page_reference
from limner.publish.annotations import get_tag_name, neutralize_html
from limner.publish.listing import find_manifest, require_manifest
from limner.publish.manifest_builder import LocalCanvas, build_manifest
from limner.publish.redaction import redact_manifest
from limner.publish.transcriptions import iter_transcription_links
from limner.publish.urls import UrlBuilder
from limner.store import identifiers
from limner.store.catalogue import load_document
from limner.store.hidden_content import VisibleContent, load_visible_content
from limner.store.image_addresses import compute_image_key
from limner.store.page_lines import has_lines
from limner.store.records import PictureRecord, StoredFinding, load_records
from limner.store.tables import canvases, pictures
from limner.store.visibility import Audience, select_visible_pictures

_MACHINE_MADE_NOTICES = {
    "en": "machine-made",
    "nl": "automatisch",
    "de": "maschinell",
    "fr": "automatique",
}
_REVIEWED_NOTICES = {"en": "reviewed", "nl": "gecontroleerd", "de": "geprüft", "fr": "vérifié"}
_SEARCH_1_URL = "http://iiif.io/api/search/1"
_SEARCH_LABEL = "Search the pictures"


def build_enriched_manifest(
    connection: Connection, audience: Audience, uid: str, urls: UrlBuilder
) -> Json:
    """Build the manifest `uid` with annotation links, tag metadata and search services.

    Canvases that `audience` may not see are removed.
    """
    manifest = find_manifest(connection, audience, uid)
    require_manifest(manifest.kind, uid, urls)
    records_by_canvas: dict[str, list[PictureRecord]] = defaultdict(list)
    is_in_manifest = canvases.c.manifest_id == manifest.id
    for record in load_records(connection, audience, is_in_manifest, findings="published_tags"):
        records_by_canvas[record.canvas_uid].append(record)
    transcribed_query = select_visible_pictures(audience, pictures.c.id)
    transcribed_ids = set(
        connection.scalars(transcribed_query.where(is_in_manifest, has_lines(Audience.VISITOR)))
    )

    repetitions: Sequence[tuple[str, Json]] = ()
    source_content = load_document(connection, manifest.id)
    if source_content is None:
        document, canvas_nodes = _generate_document(manifest, records_by_canvas, urls)
    else:
        document = parse_json(source_content)
        canvas_nodes, repetitions = _index_canvas_nodes(document, uid)
        if visible_content := load_visible_content(connection, audience, manifest.id):
            _remove_hidden_canvases(document, canvas_nodes, repetitions, visible_content)

    version = manifest.version
    set_id(document, urls.build_manifest_url(uid), version)
    entry_cache: dict[object, Json] = {}
    for canvas_uid, node in (*canvas_nodes.items(), *repetitions):
        records = records_by_canvas.get(canvas_uid, ())
        _add_missing_id_and_size(node, canvas_uid, records, version, urls)
        if records:
            _add_annotation_link(node, canvas_uid, version, urls)
            _append_values(node, "metadata", _build_tag_metadata(records, version, entry_cache))
        for record in records:
            if record.id in transcribed_ids:
                for key, link in iter_transcription_links(record.uid, version, urls):
                    _append_values(node, key, [link])
    _append_values(document, "seeAlso", [_build_annotation_collection_link(uid, version, urls)])
    add_search_services(document, uid, version, urls)
    return document


def add_search_services(document: Json, uid: str, version: int, urls: UrlBuilder) -> None:
    """Append the Content Search services, unless `urls` is for a static export."""
    if not urls.static:
        _append_values(document, "service", _build_search_services(uid, version, urls))


def set_id(node: Json, resource_id: str, version: int) -> None:
    """Overwrite the ID keys that `node` has, or add the key of Presentation `version`."""
    existing_keys: list[str] = [key for key in ("id", "@id") if key in node]
    default_key = "id" if version == 3 else "@id"
    for key in existing_keys or [default_key]:
        node[key] = resource_id


def _generate_document(
    manifest: Row[*tuple[Any, ...]],
    records_by_canvas: Mapping[str, Sequence[PictureRecord]],
    urls: UrlBuilder,
) -> tuple[Json, dict[str, Json]]:
    """Return a manifest for a source that has none, and its canvas nodes by UID."""
    first_records = [records[0] for records in records_by_canvas.values()]
    first_records.sort(key=lambda record: record.position)
    local_canvases = [
        LocalCanvas.from_record(record) for record in first_records if record.canvas_size
    ]
    document = build_manifest(
        urls.build_manifest_url(manifest.uid), manifest.label, local_canvases, urls
    )
    canvas_uids = [canvas.uid for canvas in local_canvases]
    return document, dict(zip(canvas_uids, document.setdefault("items", []), strict=True))


def _index_canvas_nodes(
    document: Json, manifest_uid: str
) -> tuple[dict[str, Json], list[tuple[str, Json]]]:
    """Return the canvas nodes by UID, and their repetitions in later sequences with their UIDs."""
    nodes, repetitions = group_canvas_nodes(document)
    canvas_uids = [
        identifiers.compute_canvas_uid(manifest_uid, key) for key in generate_canvas_keys(nodes)
    ]
    repeated_nodes = [(canvas_uids[index], node) for index, node in repetitions]
    return dict(zip(canvas_uids, nodes, strict=True)), repeated_nodes


def _remove_hidden_canvases(
    document: Json,
    canvas_nodes: Mapping[str, Json],
    repetitions: Sequence[tuple[str, Json]],
    content: VisibleContent,
) -> None:
    """Keep a canvas only if it paints the images that were checked: `document` may be newer."""
    visible_nodes = []
    hidden_nodes = []
    for canvas_uid, node in (*canvas_nodes.items(), *repetitions):
        paintings = read_paintings(canvas_nodes[canvas_uid])[0]
        image_keys = [compute_image_key(painting.image) for painting in paintings]
        if content.image_keys_by_canvas.get(canvas_uid) == image_keys:
            visible_nodes.append(node)
        else:
            hidden_nodes.append(node)
    redact_manifest(document, visible_nodes, hidden_nodes, content.hidden_addresses)


def _add_missing_id_and_size(
    canvas: Json, uid: str, records: Sequence[PictureRecord], version: int, urls: UrlBuilder
) -> None:
    """Give `canvas` the ID and size that its annotations refer to, if the source omits them."""
    if not get_id(canvas):
        canvas_id = urls.build_canvas_url(uid)
        set_id(canvas, canvas_id, version)
        for page in list_objects(canvas.get("items")):
            page.setdefault("id", f"{canvas_id}/images")
            for index, painting in enumerate(list_objects(page.get("items"))):
                painting.setdefault("id", f"{canvas_id}/image/{index}")
                painting.setdefault("target", canvas_id)
    if records and records[0].canvas_size and not get_size(canvas):
        canvas["width"], canvas["height"] = records[0].canvas_size


def _add_annotation_link(canvas: Json, uid: str, version: int, urls: UrlBuilder) -> None:
    if version == 3:
        _append_values(canvas, "annotations", [build_page_reference(uid, urls)])
    else:
        link = {"@id": urls.build_annotation_list_url(uid), "@type": "sc:AnnotationList"}
        _append_values(canvas, "otherContent", [link])


def _build_annotation_collection_link(manifest_uid: str, version: int, urls: UrlBuilder) -> Json:
    link: Json = {"label": ANNOTATIONS_LABEL, "format": "application/ld+json"}
    if version == 3:
        link |= {"type": "AnnotationCollection", "label": {"en": [ANNOTATIONS_LABEL]}}
    set_id(link, urls.build_annotation_collection_url(manifest_uid), version)
    return link


def _build_tag_metadata(
    records: Sequence[PictureRecord], version: int, entry_cache: dict[object, Json]
) -> list[Json]:
    """Build one metadata entry per plugin, because Universal Viewer shows no annotations.

    Most canvases have the same few entries, so these are reused through `entry_cache`.
    """
    tags_by_plugin: dict[str, dict[str, StoredFinding]] = defaultdict(dict)
    for record in records:
        for tag in record.tags:
            tags_by_plugin[tag.provenance.plugin][tag.value] = tag
    entries = []
    for plugin_name, tags_by_slug in tags_by_plugin.items():
        cache_key = (plugin_name, *[(slug, tag.review) for slug, tag in tags_by_slug.items()])
        if cache_key not in entry_cache:
            tags = list(tags_by_slug.values())
            entry_cache[cache_key] = _build_metadata_entry(plugin_name, tags, version)
        entries.append(entry_cache[cache_key])
    return entries


def _build_metadata_entry(plugin_name: str, tags: Sequence[StoredFinding], version: int) -> Json:
    """List one plugin's `tags` in every language that any of them has a name in."""
    title = plugin_name.replace("-", " ").capitalize()
    notices = _REVIEWED_NOTICES if all(tag.review for tag in tags) else _MACHINE_MADE_NOTICES
    labels = {}
    values = {}
    for language in dict.fromkeys(code for tag in tags for code in tag.names or ["en"]):
        labels[language] = f"{title} ({notices.get(language, notices['en'])})"
        tag_names = [get_tag_name(tag, language)[0] for tag in tags]
        values[language] = neutralize_html(", ".join(tag_names))
    return {
        "label": _format_translations(labels, version),
        "value": _format_translations(values, version),
    }


def _format_translations(texts_by_language: Mapping[str, str], version: int) -> Json | list[Json]:
    if version == 3:
        return {language: [text] for language, text in texts_by_language.items()}
    return [{"@language": language, "@value": text} for language, text in texts_by_language.items()]


def _build_search_services(uid: str, version: int, urls: UrlBuilder) -> list[Json]:
    """Mirador and Universal Viewer support only Content Search 1, and detect it by its profile."""
    autocomplete_1 = {
        "@id": urls.build_autocomplete_url(uid, 1),
        "profile": f"{_SEARCH_1_URL}/autocomplete",
    }
    search_1 = {
        "@id": urls.build_search_url(uid, 1),
        "profile": f"{_SEARCH_1_URL}/search",
        "label": _SEARCH_LABEL,
    }
    if version == 2:
        context = f"{_SEARCH_1_URL}/context.json"
        return [{"@context": context, **search_1, "service": autocomplete_1}]
    autocomplete_2 = {"id": urls.build_autocomplete_url(uid, 2), "type": "AutoCompleteService2"}
    return [
        {
            **search_1,
            "@type": "SearchService1",
            "service": [autocomplete_1 | {"@type": "AutoCompleteService1"}],
        },
        {
            "id": urls.build_search_url(uid, 2),
            "type": "SearchService2",
            "label": {"en": [_SEARCH_LABEL]},
            "service": [autocomplete_2],
        },
    ]


def _append_values(node: Json, key: str, values: Sequence[Json]) -> None:
    """Append to `node[key]`, which may be missing, a single value or a list."""
    if values:
        node[key] = [*ensure_list(node.get(key)), *values]
