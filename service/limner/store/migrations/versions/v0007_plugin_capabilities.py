"""Add each plugin's capabilities, display title and `primary` setting."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"

# Earlier formats implied these capabilities by the plugin's name.
_CAPABILITIES_BY_NAME = {
    "caption": "captioning",
    "motif": "motif_matching",
    "picture-region": "region_detection",
    "print-shop": "patch_classification",
}


def upgrade() -> None:
    """Add the columns, and record the capabilities of the built-in plugins."""
    op.add_column(
        "plugins", sa.Column("capabilities", sa.JSON(), nullable=False, server_default="[]")
    )
    op.add_column("plugins", sa.Column("title", sa.String()))
    op.add_column(
        "plugins", sa.Column("primary", sa.Boolean(), nullable=False, server_default=sa.false())
    )
    plugins = sa.table("plugins", sa.column("name"), sa.column("capabilities", sa.JSON()))
    for name, capability in _CAPABILITIES_BY_NAME.items():
        op.execute(plugins.update().where(plugins.c.name == name).values(capabilities=[capability]))
