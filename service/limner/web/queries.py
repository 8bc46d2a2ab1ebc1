"""Query string models shared by several routes."""

import base64
from collections.abc import Sized
from contextlib import suppress
from typing import Annotated

import numpy as np
from pydantic import BaseModel, Field, StringConstraints

from limner import limits
from limner.errors import UsageError
from limner.search.backends.base import FloatArray, quantize_vectors
from limner.search.engine import Query, SearchMode
from limner.search.filters import Filters
from limner.search.motif.search import PictureCrop, parse_box
from limner.store.picture_measures import MEASURE_COLUMNS
from limner.store.vector_spaces import VectorSpace, get_vector_dimension
from limner.web.context import get_application, read_database

Limit = Annotated[int, Field(ge=1, le=limits.MAX_SEARCH_HITS)]
Year = Annotated[int, Field(ge=-limits.MAX_YEAR, le=limits.MAX_YEAR)]
Length = Annotated[int | None, Field(description="In pixels of the source image.")]
Aspect = Annotated[float | None, Field(description="The width divided by the height.")]
TextShare = Annotated[
    float | None, Field(description="The fraction of the area under lines of text, 0 to 1.")
]
MEASURE_LIMIT_NAMES = [f"{end}_{measure}" for measure in MEASURE_COLUMNS for end in ("min", "max")]
QueryText = Annotated[str, Field(max_length=limits.MAX_QUERY_CHARACTERS)]
Name = Annotated[str, Field(max_length=limits.MAX_URL_BYTES, pattern=r"^[^\x00-\x1f]+$")]


class Paging(BaseModel):
    """Pagination by an opaque cursor."""

    limit: Limit = 100
    cursor: Annotated[str, StringConstraints(pattern=r"^[0-9]{0,15}$")] = Field(
        default="", description="The `next` value of the previous page."
    )

    @property
    def cursor_value(self) -> int:
        """The cursor as a row id or offset; 0 for the first page."""
        return int(self.cursor or 0)

    def get_next_key_cursor(self, keys: list[int]) -> str | None:
        """Return the last of `keys` as the next cursor, or None if this is the last page."""
        return str(keys[-1]) if len(keys) == self.limit else None


class Offsets(Paging):
    """Pagination in which the cursor is an offset."""

    def to_slice(self) -> slice:
        """Return the slice of the full list that this page covers."""
        return slice(self.cursor_value, self.cursor_value + self.limit)

    def get_next_offset_cursor(self, items: Sized) -> str | None:
        """Return the offset of the next page, or None if `items` is the last page."""
        return str(self.cursor_value + self.limit) if len(items) == self.limit else None


class FilterQuery(BaseModel):
    """Filters on pictures."""

    tag: list[str] = Field(default=[], description="PLUGIN:LABEL. Repeat it to require several.")
    manifest: list[str] = Field(
        default=[], description="A manifest's id. Repeat it to allow several."
    )
    collection: Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{0,20}$")] = Field(
        default="", description="A collection's id."
    )
    rights: str = ""
    year_from: Year | None = None
    year_to: Year | None = None
    within: bool = Field(default=False, description="All of a picture's years lie in the range.")
    min_width: Length = None
    max_width: Length = None
    min_height: Length = None
    max_height: Length = None
    min_aspect: Aspect = None
    max_aspect: Aspect = None
    min_text_share: TextShare = None
    max_text_share: TextShare = None

    def to_filters(self) -> Filters:
        """Convert to search filters, ignoring empty values."""
        return Filters(
            [tag for tag in self.tag if tag],
            [manifest_uid for manifest_uid in self.manifest if manifest_uid],
            self.rights,
            self.year_from,
            self.year_to,
            self.collection,
            self.within,
            **self.model_dump(include=set(MEASURE_LIMIT_NAMES)),
        )


class BoxQuery(BaseModel):
    """An optional crop of the motif."""

    box: str = Field(
        default="",
        description="Only this part of the motif: x,y,width,height on its canvas or file.",
    )


class MotifQuery(Offsets, FilterQuery, BoxQuery):
    """A search by an uploaded motif."""

    limit: Limit = 20


class ExampleQuery(FilterQuery):
    """A text or picture to rank by, with filters."""

    q: QueryText = ""
    by: SearchMode = Field(
        default="auto",
        description="`auto` ranks by image and caption vectors; `both` adds full-text search.",
    )
    like: str = Field(default="", description="The id of a picture: find similar ones.")


class SearchQuery(MotifQuery, ExampleQuery):
    """All parameters of a search."""

    duplicates: bool = Field(default=False, description="With `like`: keep near-duplicates.")
    motif: str = Field(default="", description="The id of a picture: find where its motif recurs.")
    example: str = Field(
        default="", max_length=6000, description="The `example` value returned by `POST /embed`."
    )
    shuffle: Annotated[int, Field(ge=0, le=2**32)] | None = Field(
        default=None, description="With only filters: the seed of a random order."
    )
    pictures: Annotated[str, StringConstraints(pattern=r"^[0-9a-f,]*$")] = Field(
        default="", description="Return only these pictures: comma-separated ids."
    )

    def to_query(self) -> Query:
        """Convert to a query for the search engine."""
        if self.box and not self.motif:
            raise UsageError("`box` needs `motif`, the id of the picture that contains it.")
        return Query(
            self.q,
            self.like,
            _decode_example(self.example) if self.example else None,
            self.to_filters(),
            self.by,
            self.limit,
            self.cursor_value,
            PictureCrop(self.motif, parse_box(self.box)) if self.motif else None,
            self.duplicates,
            self.shuffle,
            self.pictures.split(",") if self.pictures else (),
        )


def encode_example(space: VectorSpace, vector: FloatArray) -> str:
    """Encode an image's vector compactly enough for a URL, so that an upload need not be stored."""
    return f"{space.name}.{base64.urlsafe_b64encode(quantize_vectors(vector).tobytes()).decode()}"


def _decode_example(example: str) -> FloatArray:
    """Decode the result of `encode_example`, which must belong to the active vector space."""
    space_name, _, encoded_vector = example.partition(".")
    space = get_application().search.get_space()
    with suppress(ValueError):
        vector = np.frombuffer(base64.urlsafe_b64decode(encoded_vector), np.int8).astype(np.float32)
        if space and space_name == space.name and vector.any():
            with read_database() as connection:
                if len(vector) == get_vector_dimension(connection, space.id):
                    return vector
    raise UsageError("`example` is truncated, or from an earlier model. Choose the image again.")
