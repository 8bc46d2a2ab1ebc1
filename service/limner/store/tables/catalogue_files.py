"""Tables for the files that were given as `--metadata`."""

from sqlalchemy import BigInteger, Column, LargeBinary, String, Table

from limner.store.tables.base import JSON_TYPE, define_id, define_reference, define_required, schema

catalogue_files = Table(
    "catalogue_files",
    schema,
    define_id(),
    define_required("path"),
    define_required("column_mapping", JSON_TYPE),
    define_required("notices", JSON_TYPE),
    define_required("content_digest", BigInteger),
    define_required("listing_digest", BigInteger),  # Of the paths that its rows were matched with.
    define_required("content", LargeBinary),  # The last valid version, compressed with zlib.
)

# The sources that were enriched with one catalogue file in one command.
source_catalogues = Table(
    "source_catalogues",
    schema,
    Column("source", String, primary_key=True),
    define_reference("catalogue_id", "catalogue_files"),
)
