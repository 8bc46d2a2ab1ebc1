"""Tables for the regions that several detectors have found."""

from sqlalchemy import Column, Double, Integer, Table

from limner.store.tables.base import JSON_TYPE, define_reference, define_required, schema

# What each detector returned for a region with several detections. A region with a single
# detection has no row here, because its own row and findings describe that detection.
merged_detections = Table(
    "merged_detections",
    schema,
    define_reference("picture_id", "pictures", primary_key=True),
    define_reference("plugin_id", "plugins", primary_key=True),
    Column("position", Integer, primary_key=True),
    define_required("box", JSON_TYPE),
    define_required("score", Double),
    Column("findings", JSON_TYPE),  # Null after erasure.
    sqlite_with_rowid=False,
)

# A withdrawn region that has become part of the region `target_id`.
region_merges = Table(
    "region_merges",
    schema,
    define_reference("picture_id", "pictures", primary_key=True),
    define_reference("target_id", "pictures", index=True),
    define_required("merged_at", Double),
    # The label and review IDs of the decisions that the target got from this region.
    define_required("copied_decisions", JSON_TYPE),
)
