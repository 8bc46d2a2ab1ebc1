"""Tables for what Limner has learned from remote servers: stream positions and image redirects."""

from sqlalchemy import BigInteger, Column, Index, LargeBinary, String, Table

from limner.store.tables.base import define_required, schema

streams = Table(
    "streams",
    schema,
    Column("source", String, primary_key=True),
    define_required("state", LargeBinary),  # A `StreamState`, as JSON compressed with zlib.
)

# The last redirect of each image address to a URL that does not name the image.
image_redirects = Table(
    "image_redirects",
    schema,
    Column("image_key", BigInteger, primary_key=True, autoincrement=False),
    define_required("request_key", BigInteger),
    define_required("target_key", BigInteger, index=True),
    define_required("origin_key", BigInteger),
    define_required("digest", BigInteger),
    Index(None, "origin_key", "target_key"),
)
