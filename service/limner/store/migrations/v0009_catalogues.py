"""Store each source's catalogue file and column mapping, and the sheet of each catalogue row."""

import sqlalchemy as sa
from alembic import op

ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def add_catalogue_files() -> None:
    """Create the tables and the column. Rows of earlier formats keep applying, without a file."""
    op.add_column("catalogue_rows", sa.Column("sheet", sa.String()))
    op.create_table(
        "catalogue_files",
        sa.Column("id", ID, nullable=False),
        sa.Column("path", sa.String(), nullable=False),
        sa.Column("column_mapping", sa.JSON(), nullable=False),
        sa.Column("notices", sa.JSON(), nullable=False),
        sa.Column("content_digest", sa.BigInteger(), nullable=False),
        sa.Column("listing_digest", sa.BigInteger(), nullable=False),
        sa.Column("content", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_catalogue_files"),
    )
    op.create_table(
        "source_catalogues",
        sa.Column("source", sa.String(), nullable=False),
        sa.Column("catalogue_id", ID, nullable=False),
        sa.PrimaryKeyConstraint("source", name="pk_source_catalogues"),
        sa.ForeignKeyConstraint(
            ["catalogue_id"],
            ["catalogue_files.id"],
            name="fk_source_catalogues_catalogue_id",
            ondelete="CASCADE",
        ),
    )
