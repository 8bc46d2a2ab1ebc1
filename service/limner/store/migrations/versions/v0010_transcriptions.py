"""Add what transcriptions and newspaper regions need. Each topic has its own module."""

from limner.store.migrations.v0010_regions import add_region_tables
from limner.store.migrations.v0010_text_shares import add_text_shares
from limner.store.migrations.v0010_texts import add_text_columns
from limner.store.migrations.v0010_transcription import mark_page_text_as_transcriber

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    """Create the tables and columns of format 0010."""
    mark_page_text_as_transcriber()
    add_region_tables()
    add_text_columns()
    add_text_shares()
