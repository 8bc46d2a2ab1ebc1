"""Add caption reviews and terms, a caption space in the search index, clusters, and usage."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"

ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    """Create the tables and columns of format 0004."""
    op.add_column("texts", sa.Column("terms", sa.JSON()))
    op.add_column("texts", sa.Column("accepted", sa.Boolean()))
    op.add_column("texts", sa.Column("edited", sa.Boolean()))
    op.add_column("texts", sa.Column("machine_value", sa.String()))
    op.add_column("texts", sa.Column("outdated", sa.Boolean()))
    is_outdated = sa.text("outdated")
    op.create_index(
        "ix_texts_outdated",
        "texts",
        ["outdated"],
        sqlite_where=is_outdated,
        postgresql_where=is_outdated,
    )
    op.add_column("decisions", sa.Column("text", sa.String()))
    op.add_column("search_indexes", sa.Column("caption_space_id", ID))
    op.add_column("jobs", sa.Column("usage", sa.JSON()))
    picture_key = sa.ForeignKey("pictures.id", name="fk_placements_picture_id", ondelete="CASCADE")
    op.create_table(
        "placements",
        sa.Column("picture_id", ID, picture_key, nullable=False),
        sa.Column("cluster", sa.Integer(), nullable=False),
        sa.Column("x", sa.Double(), nullable=False),
        sa.Column("y", sa.Double(), nullable=False),
        sa.Column("typicality", sa.Double(), nullable=False),
        sa.Column("landmark", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("picture_id", name="pk_placements"),
    )
    op.create_index("ix_placements_cluster_typicality", "placements", ["cluster", "typicality"])
    space_key = sa.ForeignKey("recipes.id", name="fk_clusterings_space_id", ondelete="CASCADE")
    op.create_table(
        "clusterings",
        sa.Column("space_id", ID, space_key, nullable=False),
        sa.PrimaryKeyConstraint("space_id", name="pk_clusterings"),
    )
