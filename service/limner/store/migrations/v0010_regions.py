"""The part of migration 0010 that lets several detectors share a region."""

from typing import Any

import sqlalchemy as sa
from alembic import op


def add_region_tables() -> None:
    """Create the tables `merged_detections` and `region_merges`."""
    op.create_table(
        "merged_detections",
        _define_reference("merged_detections", "picture_id", "pictures"),
        _define_reference("merged_detections", "plugin_id", "plugins"),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("box", sa.JSON(), nullable=False),
        sa.Column("score", sa.Double(), nullable=False),
        sa.Column("findings", sa.JSON()),
        sa.PrimaryKeyConstraint("picture_id", "plugin_id", "position", name="pk_merged_detections"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "region_merges",
        _define_reference("region_merges", "picture_id", "pictures"),
        _define_reference("region_merges", "target_id", "pictures"),
        sa.Column("merged_at", sa.Double(), nullable=False),
        sa.Column("copied_decisions", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("picture_id", name="pk_region_merges"),
    )
    op.create_index("ix_region_merges_target_id", "region_merges", ["target_id"])


def _define_reference(table: str, name: str, target_table: str) -> sa.Column[Any]:
    key = sa.ForeignKey(f"{target_table}.id", name=f"fk_{table}_{name}", ondelete="CASCADE")
    id_type = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
    return sa.Column(name, id_type, key, nullable=False)
