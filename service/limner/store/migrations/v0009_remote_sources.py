"""The part of migration 0009 that adds stream positions and image redirects."""

import sqlalchemy as sa
from alembic import op


def add_remote_source_tables() -> None:
    """Create the tables `streams` and `image_redirects`."""
    op.create_table(
        "streams",
        sa.Column("source", sa.String(), nullable=False),
        sa.Column("state", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("source", name="pk_streams"),
    )
    names = ("image_key", "request_key", "target_key", "origin_key", "digest")
    op.create_table(
        "image_redirects",
        *(sa.Column(name, sa.BigInteger(), nullable=False, autoincrement=False) for name in names),
        sa.PrimaryKeyConstraint("image_key", name="pk_image_redirects"),
    )
    for columns in (["target_key"], ["origin_key", "target_key"]):
        op.create_index(f"ix_image_redirects_{'_'.join(columns)}", "image_redirects", columns)
