"""Builds the documents that a search engine indexes, and selects their vector spaces."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import ColumnElement, Connection, select

from limner.capabilities import DEFAULT_PROVIDERS, Capability
from limner.defaults import DEFAULT_ENCODER
from limner.iiif.values import Json
from limner.publish.hyphenation import list_hyphenated_words
from limner.publish.schemas import serialize_picture
from limner.publish.urls import UrlBuilder
from limner.store.bulk import is_in_integers
from limner.store.database import iter_chunks
from limner.store.picture_measures import MEASURE_COLUMNS
from limner.store.providers import find_provider
from limner.store.records import PictureRecord, load_records, load_vectors
from limner.store.tables import pictures
from limner.store.vector_spaces import VectorSpace, get_active_space
from limner.store.visibility import Audience, has_visible_vector, select_visible_pictures

SpaceKind = Literal["look", "caption"]
"""`look` is the space of the image encoder, and `caption` that of the primary captioner."""

SPACE_KINDS: tuple[SpaceKind, ...] = ("look", "caption")
FIELD_PREFIXES: dict[SpaceKind, str] = {"look": "", "caption": "caption_"}
"""The prefix of the `vector` and `space` fields of each kind of space."""

# Vectors are stored in half precision, which has no more digits. JSON would print seventeen.
_VECTOR_DECIMALS = 5


def get_space_kind(space: VectorSpace) -> SpaceKind:
    """Return whether `space` holds image embeddings or caption embeddings."""
    return "caption" if space.is_caption else "look"


def get_space_plugin_name(connection: Connection, kind: SpaceKind) -> str:
    """Return the name of the plugin to enrich with in order to get vectors of `kind`."""
    if kind != "caption":
        return DEFAULT_ENCODER
    captioner = find_provider(connection, Capability.CAPTIONING)
    return captioner or DEFAULT_PROVIDERS[Capability.CAPTIONING]


def find_active_space(connection: Connection, kind: SpaceKind) -> VectorSpace | None:
    """Return the store's active space of `kind`, or None if there are no such vectors."""
    if kind != "caption":
        return get_active_space(connection, DEFAULT_ENCODER)
    captioner = find_provider(connection, Capability.CAPTIONING)
    return get_active_space(connection, captioner) if captioner else None


def build_vector_visibility_condition(
    audience: Audience, space: VectorSpace
) -> ColumnElement[bool]:
    """Build the condition that a picture has a vector in `space` that `audience` may see."""
    text_plugin = space.plugin if space.is_caption else None
    return has_visible_vector(audience, space.id, text_plugin=text_plugin)


def load_visible_vectors(
    connection: Connection, audience: Audience, space: VectorSpace, picture_ids: Sequence[int]
) -> dict[int, NDArray[np.float32]]:
    """Load the vectors that `audience` may see, by picture ID.

    The caller must already have checked that the pictures themselves are visible.
    """
    if space.is_caption:
        query = select(pictures.c.id).where(build_vector_visibility_condition(audience, space))
        picture_ids = [
            picture_id
            for chunk in iter_chunks(picture_ids)
            for picture_id in connection.scalars(query.where(pictures.c.id.in_(chunk)))
        ]
    return load_vectors(connection, space.id, picture_ids)


def build_search_documents(
    connection: Connection,
    audience: Audience,
    urls: UrlBuilder,
    spaces: Iterable[VectorSpace | None],
    *conditions: ColumnElement[bool],
    limit: int | None = None,
) -> Iterator[tuple[int, Json]]:
    """Yield the row ID (for paging) and the document of each picture that meets `conditions`.

    If a picture has no visible vector in a space, both fields of that space are omitted.
    """
    records = load_records(connection, audience, *conditions, limit=limit)
    picture_ids = [record.id for record in records]
    vectors_by_space = [
        (space, load_visible_vectors(connection, audience, space, picture_ids))
        for space in spaces
        if space
    ]
    measures = _load_measures(connection, picture_ids)
    for record in records:
        document = _build_document(record, urls, audience) | measures.get(record.id, {})
        for space, vectors in vectors_by_space:
            if record.id in vectors:
                prefix = FIELD_PREFIXES[get_space_kind(space)]
                vector = vectors[record.id].astype(float).round(_VECTOR_DECIMALS)
                document[f"{prefix}vector"] = vector.tolist()
                document[f"{prefix}space"] = space.name
        yield record.id, document


def _load_measures(connection: Connection, picture_ids: Sequence[int]) -> dict[int, Json]:
    query = select_visible_pictures(Audience.STAFF, pictures.c.id, *MEASURE_COLUMNS.values())
    rows = connection.execute(query.where(is_in_integers(pictures.c.id, picture_ids)))
    return {row[0]: dict(zip(MEASURE_COLUMNS, row[1:], strict=True)) for row in rows}


def _build_document(record: PictureRecord, urls: UrlBuilder, audience: Audience) -> Json:
    """Build all fields of a document except the vectors."""
    published_tags = (
        f"{tag.provenance.plugin}:{tag.value}" for tag in record.tags if tag.published
    )
    return serialize_picture(record, urls, audience) | {
        "manifest_id": record.manifest_uid,
        "manifest_label": record.manifest_label,
        "enriched": urls.build_manifest_url(record.manifest_uid),
        "annotations": urls.build_annotation_page_url(record.canvas_uid),
        "metadata": [
            {"label": label, "value": value}
            for label, value in (*record.metadata, *record.private_metadata)
        ],
        "published_tags": list(dict.fromkeys(published_tags)),
        "hyphenated_words": list_hyphenated_words(text.value for text in record.texts),
    }
