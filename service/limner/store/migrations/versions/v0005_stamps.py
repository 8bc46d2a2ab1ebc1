"""Add checksums that detect changes to cluster assignments and to parsed manifests."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    """Add the `stamp` columns."""
    op.add_column("clusterings", sa.Column("stamp", sa.BigInteger()))
    op.add_column("documents", sa.Column("stamp", sa.BigInteger()))
