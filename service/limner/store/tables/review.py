"""Tables for reviewers, their tokens, their decisions and samples. No job deletes from these."""

from sqlalchemy import (
    Boolean,
    Column,
    Double,
    Integer,
    String,
    Table,
    UniqueConstraint,
)

from limner.store.tables.base import (
    ID_TYPE,
    JSON_TYPE,
    define_id,
    define_reference,
    define_required,
    schema,
)

reviewers = Table(
    "reviewers", schema, define_id(), define_required("name", unique=True), define_required("role")
)

tokens = Table(
    "tokens",
    schema,
    define_id(),
    define_required("digest", unique=True),
    define_required("kind"),
    Column("expires_at", Double),
    Column("reviewer_id", ID_TYPE),  # Null for the operator's tokens, which have all permissions.
)

# One review action, which may decide on many tags, and is undone as a whole.
reviews = Table(
    "reviews",
    schema,
    define_id(),
    define_required("uid", unique=True),
    define_required("reviewer"),  # By name, so that the audit log survives the reviewer's removal.
    define_required("action"),
    define_required("time", Double),
    Column("note", String),
    Column("undone_by", String),
    Column("undone_at", Double),
)

decisions = Table(
    "decisions",
    schema,
    define_reference("picture_id", "pictures", primary_key=True),
    define_reference("label_id", "labels", primary_key=True, index=True),
    define_reference("review_id", "reviews", primary_key=True, index=True),
    define_required("accepted", Boolean),
    Column("text", String),  # The exact accepted text, so that no new text counts as accepted.
    Column("anchor", JSON_TYPE),  # Which of several findings it concerns. See `store/anchors.py`.
    sqlite_with_rowid=False,
)

# A label's random sample, with the parameters that were fixed before it was reviewed.
samples = Table(
    "samples",
    schema,
    define_reference("label_id", "labels", primary_key=True),
    define_reference("recipe_id", "recipes"),
    define_required("precision", Double),
    define_required(
        "steps", JSON_TYPE
    ),  # The thresholds to test, in order, each with its number of tags.
    define_required("drawn_by"),
    define_required("drawn_at", Double),
    define_required("in_force", Boolean),
)

sample_members = Table(
    "sampled",
    schema,
    define_reference("label_id", "labels", primary_key=True),
    define_reference("picture_id", "pictures", primary_key=True),
    define_required("position", Integer),
    define_required("score", Double),
    sqlite_with_rowid=False,
)

# A plugin's random sample across all labels. An empty `source` stands for the whole store.
audits = Table(
    "audits",
    schema,
    define_id(),
    define_reference("plugin_id", "plugins"),
    define_required("source"),
    define_required("drawn_by"),
    define_required("drawn_at", Double),
    define_required("population", JSON_TYPE),  # What was sampled from, as it was at the draw.
    UniqueConstraint("plugin_id", "source"),
)

audit_members = Table(
    "audit_members",
    schema,
    define_reference("audit_id", "audits", primary_key=True),
    Column("position", Integer, primary_key=True),
    define_reference("picture_id", "pictures", index=True),
    define_reference("label_id", "labels"),
    define_required("score", Double),
    # The client that was last given this tag, so that concurrent reviewers get different ones.
    Column("leased_by", String),
    Column("leased_at", Double),
    sqlite_with_rowid=False,
)
