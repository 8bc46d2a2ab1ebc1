"""Add what sources, catalogues and multi-page documents need. Each topic has its own module."""

from limner.store.migrations.v0009_catalogues import add_catalogue_files
from limner.store.migrations.v0009_decoding import list_unchecked_images
from limner.store.migrations.v0009_documents import unpublish_skipped_pdfs
from limner.store.migrations.v0009_remote_sources import add_remote_source_tables
from limner.store.migrations.v0009_source_states import add_source_states

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    """Create the tables and columns of format 0009."""
    add_source_states()
    list_unchecked_images()
    add_remote_source_tables()
    unpublish_skipped_pdfs()
    add_catalogue_files()
