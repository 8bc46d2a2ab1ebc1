"""Tables for plugins, their labels and their findings."""

from typing import Any

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Double,
    Index,
    Integer,
    LargeBinary,
    String,
    Table,
    UniqueConstraint,
    false,
    func,
    text,
)

from limner.store.tables.base import (
    ID_TYPE,
    JSON_TYPE,
    define_flag,
    define_id,
    define_reference,
    define_required,
    schema,
)


def _define_findings_table(name: str, *columns: Any) -> Table:
    """Define the table for one kind of finding, clustered by picture."""
    return Table(
        name,
        schema,
        define_reference("picture_id", "pictures", primary_key=True),
        define_reference("plugin_id", "plugins", primary_key=True),
        Column("position", Integer, primary_key=True),
        *columns,
        sqlite_with_rowid=False,
    )


plugins = Table(
    "plugins",
    schema,
    define_id(),
    define_required("name", unique=True),
    define_required("threshold", Double),
    define_required("publish"),
    Column("space_id", ID_TYPE),  # The recipe whose vectors search uses.
    Column("chosen", JSON_TYPE),  # The policy that a user saved, which overrides the plugin's.
    Column("capabilities", JSON_TYPE, nullable=False, server_default="[]"),  # `Capability` values.
    Column("title", String),
    # Takes precedence over other plugins with the same capability.
    Column("primary", Boolean, nullable=False, server_default=false()),
)

# A plugin in one configuration. The vectors of one recipe form one vector space.
recipes = Table(
    "recipes",
    schema,
    define_id(),
    define_reference("plugin_id", "plugins"),
    define_required("fingerprint", unique=True),
    define_required("version"),
    Column("model", String),
    Column("revision", String),
    Column("weights_digest", String),
    define_required("settings", JSON_TYPE),
    define_required(
        "inputs", JSON_TYPE
    ),  # What the plugin needs, so that a process without it can plan.
)

labels = Table(
    "labels",
    schema,
    define_id(),
    define_reference("plugin_id", "plugins"),
    define_required("slug"),
    Column("names", JSON_TYPE),
    Column("uri", String),
    define_required("threshold", Double),
    Column("never_as", JSON_TYPE),  # The labels that it is costly to mistake this one for.
    # A stated precision: only this recipe's tags are published, from this score. None: no tag.
    Column("vouched_recipe_id", ID_TYPE),
    Column("vouched_from", Double),
    # Set if the label means "matches that picture". Created by the first decision on such a match.
    Column("picture_id", ID_TYPE, index=True),
    Column("notes", JSON_TYPE),  # Scope notes by language code.
    define_flag("withheld"),  # A user's choice: only tags that a reviewer accepted are published.
    # A stated precision covers only the results created up to this time. None: later ones too.
    Column("vouched_until", Double),
    UniqueConstraint("plugin_id", "slug"),
)

TEXT_LABEL = "_text"
"""The slug of the pseudo-label under which decisions on a plugin's text are stored."""
# "+ 0" stops SQLite from using the index on picture_id, which would visit every label.
IS_TAG = (labels.c.picture_id + 0).is_(None) & (labels.c.slug != TEXT_LABEL)


results = Table(
    "results",
    schema,
    define_reference("picture_id", "pictures", primary_key=True),
    define_reference("plugin_id", "plugins", primary_key=True),
    define_reference("recipe_id", "recipes"),
    define_required("fingerprint", BigInteger),
    Column("skipped", String),
    define_required("created_at", BigInteger),
    # Only for a page's supplied text: it is empty or only a stamp. None before format 0010.
    Column("is_partial", Boolean),
    Column("text_source_id", ID_TYPE),  # The transcriber whose lines the plugin received.
    sqlite_with_rowid=False,
)

tags = _define_findings_table(
    "tags",
    define_reference("label_id", "labels"),
    define_required("score", Double),
    Column("box", JSON_TYPE),  # In fractions of the picture, so it survives a resized canvas.
    # A copy of the current verdict. A tag that only a reviewer gave has a negative position.
    Column("accepted", Boolean),
    Index(None, "label_id", "score"),
)

texts = _define_findings_table(
    "texts",
    define_required("value"),
    Column("language", String),
    define_required("score", Double),
    Column("box", JSON_TYPE),
    Column("terms", JSON_TYPE),
    Column("accepted", Boolean),  # A copy of the current verdict.
    Column("edited", Boolean),  # A reviewer wrote the text, rather than only accepting it.
    Column("machine_value", String),  # What the model wrote, while `value` is a reviewer's text.
    Column("outdated", Boolean),  # Its terms and its vector are not yet those of `value`.
    # Counts the plugin's texts on the picture, from 1. Those that reviews have added come last.
    define_required("number", Integer, server_default="1"),
    Column("words", LargeBinary),  # Of the plugin's own value. See `store/text_words.py`.
    Column("reading_order", Double),  # Stands in for a negative position.
    # Other rows replace it, or it lies in a taken-down region. `accepted` is then false.
    Column("concealed", Boolean),
    Index(None, "outdated", sqlite_where=text("outdated"), postgresql_where=text("outdated")),
)
TEXT_ORDER = (
    texts.c.picture_id,
    texts.c.plugin_id,
    func.coalesce(texts.c.reading_order, texts.c.position),
)
"""Sorts each plugin's texts on a picture in reading order."""

links = _define_findings_table(
    "links",
    define_required("target"),
    define_required("relation"),
    define_required("score", Double),
)

features = _define_findings_table("features", define_required("data", LargeBinary))

vectors = Table(
    "vectors",
    schema,
    define_reference("picture_id", "pictures", primary_key=True),
    define_reference("recipe_id", "recipes", primary_key=True),
    define_required("data", LargeBinary),  # Little-endian half-precision numbers.
)

# Two pictures that share a block or are duplicates. Each pair has a row in both directions.
matches = Table(
    "matches",
    schema,
    define_reference("picture_id", "pictures", primary_key=True),
    define_reference("other_id", "pictures", primary_key=True, index=True),
    define_reference("plugin_id", "plugins"),
    Column("recipe_id", ID_TYPE),  # Null if a reviewer added the match, as are the next three.
    Column("inliers", Integer),
    Column("mirrored", Boolean),
    Column("created_at", BigInteger),
    define_required("score", Double),
    Column("accepted", Boolean),  # A copy of the current verdict.
    sqlite_with_rowid=False,
)

# The pictures that have been searched for matches, and the fingerprint of the features used.
matched_pictures = Table(
    "matched",
    schema,
    define_reference("picture_id", "pictures", primary_key=True),
    define_required("fingerprint", BigInteger),
)
