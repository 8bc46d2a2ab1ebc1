"""The settings and mapping of the search server's indexes. `schemas/` has a published copy."""

from collections.abc import Mapping

from limner.iiif.values import Json
from limner.search.backends.dialects import Dialect

MAPPING_VERSION = 5
"""Increment this with any change to the mapping or the documents, to rebuild the indexes."""

_KEYWORD_FIELD = {"type": "keyword", "ignore_above": 2000}
_UNINDEXED_FIELD = {"type": "keyword", "index": False, "doc_values": False}
_FULLTEXT_FIELD = {"type": "text", "analyzer": "words", "copy_to": "words"}

# Tokenizes and folds like the embedded index, so that both backends find the same words.
_ANALYSIS = {
    "tokenizer": {"words": {"type": "pattern", "pattern": r"[^\p{L}\p{N}\p{M}]+"}},
    # The pattern tokenizer has no length limit, and Lucene rejects a document with a 32 KB token.
    "filter": {"shorten": {"type": "truncate", "length": 255}},
    "analyzer": {
        "words": {
            "type": "custom",
            "tokenizer": "words",
            "filter": ["lowercase", "asciifolding", "shorten"],
        }
    },
}


def build_index_body(dialect: Dialect, dimensions: Mapping[str, int]) -> Json:
    """Build the request body that creates an index. `dimensions` is keyed by field prefix."""
    properties = {
        **dict.fromkeys(
            ("id", "manifest", "manifest_id", "canvas", "identifier", "rights"), _KEYWORD_FIELD
        ),
        **dict.fromkeys(("provider", "published_tags", "space", "caption_space"), _KEYWORD_FIELD),
        **dict.fromkeys(
            ("image", "enriched", "annotations", "homepage", "attribution"), _UNINDEXED_FIELD
        ),
        **dict.fromkeys(("label", "manifest_label", "hyphenated_words"), _FULLTEXT_FIELD),
        **{name: {"type": "integer"} for name in ("year", "year_end", "region")},
        **{name: {"type": "integer"} for name in ("width", "height")},
        **{name: {"type": "double"} for name in ("aspect", "text_share")},
        "metadata": {"dynamic": False, "properties": {"value": _FULLTEXT_FIELD}},
        "texts": {"dynamic": False, "properties": {"value": _FULLTEXT_FIELD}},
        "tags": {"type": "object", "enabled": False},
        "words": {"type": "text", "analyzer": "words"},
        **{
            f"{prefix}vector": dialect.build_vector_mapping(dimension)
            for prefix, dimension in dimensions.items()
        },
    }
    return {
        "settings": {
            "index": {"auto_expand_replicas": "0-1", **dialect.index_settings},
            "analysis": _ANALYSIS,
        },
        "mappings": {
            "dynamic": "strict",
            "_meta": {"limner": MAPPING_VERSION},
            "properties": properties,
        },
    }
