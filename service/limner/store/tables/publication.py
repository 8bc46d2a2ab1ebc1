"""Tables for take-downs, publication choices and identity conflicts."""

from sqlalchemy import (
    Column,
    Double,
    String,
    Table,
)

from limner.store.tables.base import ID_TYPE, define_id, define_reference, define_required, schema

# A take-down or a publication choice. Undoing one sets `undone_at`.
rules = Table(
    "rules",
    schema,
    define_id(),
    define_required("uid", unique=True),
    define_required("action"),
    define_required("scope"),
    define_required("target", index=True),  # The address or id that was named.
    define_required("location"),  # Equals `target`, except for an image or canvas: its manifest's.
    Column("canvas_id", ID_TYPE, index=True),
    define_required("author"),
    define_required("time", Double),
    Column("reason", String),
    Column("undone_by", String),
    Column("undone_at", Double),
)

# What a rule applies to regardless of address. `carried_at` is when an unpublished manifest or
# picture arrived at an address that the rule does not name.
rule_manifests = Table(
    "rule_manifests",
    schema,
    define_reference("manifest_id", "manifests", primary_key=True),
    define_reference("rule_id", "rules", primary_key=True, index=True),
    Column("carried_at", Double),
    sqlite_with_rowid=False,
)

rule_pictures = Table(
    "rule_pictures",
    schema,
    define_reference("picture_id", "pictures", primary_key=True),
    define_reference("rule_id", "rules", primary_key=True, index=True),
    Column("carried_at", Double),
    sqlite_with_rowid=False,
)

# A picture that may be the same image as another one, which has a rule or a review.
identity_conflicts = Table(
    "identity_conflicts",
    schema,
    define_reference("picture_id", "pictures", primary_key=True),
    define_reference("other_id", "pictures", primary_key=True, index=True),
    define_required("time", Double),
    Column("verdict", String),  # Null while it is open.
    Column("resolved_by", String),
    Column("resolved_at", Double),
    sqlite_with_rowid=False,
)
