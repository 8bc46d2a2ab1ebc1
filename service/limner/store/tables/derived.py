"""Tables for the change log, search index generations, clusters and pending checks."""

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
)

from limner.store.tables.base import ID_TYPE, define_id, define_reference, define_required, schema

# One row, with the unique ID of this store.
identity = Table("identity", schema, Column("uid", String, primary_key=True))

# The change log. See `store/change_log.py`.
changes = Table(
    "changes",
    schema,
    define_id(),
    define_reference("canvas_id", "canvases", unique=True),
    Column("only_tags_since", ID_TYPE),  # The position of its last change to more than tags.
    sqlite_autoincrement=True,
)

# The public stream of changes.
activities = Table(
    "activities",
    schema,
    define_id(),
    define_reference("manifest_id", "manifests"),
    define_required("kind"),
    define_required("time", Double),
    Index(None, "manifest_id", "id"),
    sqlite_autoincrement=True,
)

# A generation of the search server's two indexes.
search_indexes = Table(
    "search_indexes",
    schema,
    define_id(),
    define_required("name"),
    Column("space_id", ID_TYPE),
    Column("caption_space_id", ID_TYPE),
    define_required("layout", BigInteger),
    define_required("position", BigInteger),  # In the change log.
    define_required("live", Boolean),
    sqlite_autoincrement=True,
)

# Each picture's cluster, and its coordinates on the map.
cluster_assignments = Table(
    "placements",
    schema,
    define_reference("picture_id", "pictures", primary_key=True),
    define_required("cluster", Integer),
    define_required("x", Double),
    define_required("y", Double),
    define_required("typicality", Double),
    define_required(
        "landmark", Boolean
    ),  # In the clustered subset, from which the rest are assigned.
    Index(None, "cluster", "typicality"),
)

# The vector space of the cluster assignments, if there are any.
clusterings = Table(
    "clusterings",
    schema,
    define_reference("space_id", "recipes", primary_key=True),
    Column("stamp", BigInteger),  # Changes whenever pictures are assigned.
)

# Pictures from before format 0009, as they were decoded then, until a job has checked them.
unchecked_images = Table(
    "unchecked_images",
    schema,
    define_reference("picture_id", "pictures", primary_key=True),
    define_required("digest", BigInteger),
    Column("perceptual_hash", LargeBinary),
    Column("width", Integer),
    Column("height", Integer),
)
