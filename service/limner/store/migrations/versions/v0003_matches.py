"""Add matches between pictures, and labels for the decisions on them."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def _define_reference(table: str, column: str, target: str) -> sa.Column[int]:
    key = sa.ForeignKey(f"{target}.id", name=f"fk_{table}_{column}", ondelete="CASCADE")
    return sa.Column(column, ID, key, nullable=False)


def upgrade() -> None:
    """Create the tables and columns of format 0003."""
    op.create_table(
        "matches",
        _define_reference("matches", "picture_id", "pictures"),
        _define_reference("matches", "other_id", "pictures"),
        _define_reference("matches", "plugin_id", "plugins"),
        sa.Column("recipe_id", ID),
        sa.Column("inliers", sa.Integer()),
        sa.Column("mirrored", sa.Boolean()),
        sa.Column("created_at", sa.BigInteger()),
        sa.Column("score", sa.Double(), nullable=False),
        sa.Column("accepted", sa.Boolean()),
        sa.PrimaryKeyConstraint("picture_id", "other_id", name="pk_matches"),
        sqlite_with_rowid=False,
    )
    op.create_index("ix_matches_other_id", "matches", ["other_id"])
    op.create_table(
        "matched",
        _define_reference("matched", "picture_id", "pictures"),
        sa.Column("fingerprint", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("picture_id", name="pk_matched"),
    )
    op.add_column("labels", sa.Column("picture_id", ID))
    op.create_index("ix_labels_picture_id", "labels", ["picture_id"])
