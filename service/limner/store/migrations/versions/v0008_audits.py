"""Add audits, scope notes, withheld labels, and a time limit on stated precisions."""

import sqlalchemy as sa
from alembic import op

from limner.store.migrations.v0008_attributions import restrict_attributions
from limner.store.migrations.v0008_model_cards import copy_vocabularies

revision = "0008"
down_revision = "0007"

ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    """Create the tables and columns of format 0008."""
    op.add_column("labels", sa.Column("notes", sa.JSON()))
    op.add_column(
        "labels", sa.Column("withheld", sa.Boolean(), nullable=False, server_default=sa.false())
    )
    op.add_column("labels", sa.Column("vouched_until", sa.Double()))
    op.create_table(
        "audits",
        sa.Column("id", ID, nullable=False),
        _define_reference("audits", "plugin_id", "plugins"),
        sa.Column("source", sa.String(), nullable=False),
        sa.Column("drawn_by", sa.String(), nullable=False),
        sa.Column("drawn_at", sa.Double(), nullable=False),
        sa.Column("population", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_audits"),
        sa.UniqueConstraint("plugin_id", "source", name="uq_audits_plugin_id_source"),
    )
    op.create_table(
        "audit_members",
        _define_reference("audit_members", "audit_id", "audits"),
        sa.Column("position", sa.Integer(), nullable=False),
        _define_reference("audit_members", "picture_id", "pictures"),
        _define_reference("audit_members", "label_id", "labels"),
        sa.Column("score", sa.Double(), nullable=False),
        sa.Column("leased_by", sa.String()),
        sa.Column("leased_at", sa.Double()),
        sa.PrimaryKeyConstraint("audit_id", "position", name="pk_audit_members"),
        sqlite_with_rowid=False,
    )
    op.create_index("ix_audit_members_picture_id", "audit_members", ["picture_id"])
    op.add_column("models", sa.Column("vocabulary", sa.LargeBinary()))
    copy_vocabularies(op.get_bind())
    restrict_attributions(op.get_bind())


def _define_reference(table: str, column: str, target: str) -> sa.Column[int]:
    key = sa.ForeignKey(f"{target}.id", name=f"fk_{table}_{column}", ondelete="CASCADE")
    return sa.Column(column, ID, key, nullable=False)
