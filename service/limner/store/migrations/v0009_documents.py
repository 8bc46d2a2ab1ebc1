"""Keep private the PDF files that earlier formats listed as skipped in a published directory.

Whoever published the directory did so knowing that its PDF files were not read.
"""

import secrets
import time
from pathlib import PurePath

import sqlalchemy as sa
from alembic import op

_SKIPPED_FILES_QUERY = sa.text("""
SELECT location, canvases.label FROM canvases JOIN manifests ON manifests.id = manifest_id
WHERE kind = 'folder' AND manifests.published AND NOT canvases.gone
    AND lower(canvases.label) LIKE '%.pdf'
    AND NOT EXISTS (SELECT 1 FROM pictures WHERE canvas_id = canvases.id)
""")
_RULE_COLUMNS = ("uid", "action", "scope", "target", "location", "author", "time", "reason")
_AUTHOR = "migration"
_REASON = "Its directory was published when PDF files were not read."


def unpublish_skipped_pdfs() -> None:
    """Add an `unpublish` rule for each such file."""
    connection = op.get_bind()
    paths = [str(PurePath(*row)) for row in connection.execute(_SKIPPED_FILES_QUERY)]
    rows = [
        (secrets.token_hex(6), "unpublish", "manifest", path, path, _AUTHOR, time.time(), _REASON)
        for path in paths
    ]
    if rows:
        rules = sa.table("rules", *map(sa.column, _RULE_COLUMNS))
        connection.execute(
            rules.insert(), [dict(zip(_RULE_COLUMNS, row, strict=True)) for row in rows]
        )
