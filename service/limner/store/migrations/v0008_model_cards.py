"""The part of migration 0008 that copies each model's vocabulary out of its card."""

import json
import zlib

import sqlalchemy as sa

_models = sa.table(
    "models",
    sa.column("id"),
    sa.column("card", sa.JSON()),
    sa.column("vocabulary", sa.LargeBinary()),
)


def copy_vocabularies(connection: sa.Connection) -> None:
    """Compress each card's vocabulary into its own column."""
    for model_id, card in connection.execute(sa.select(_models.c.id, _models.c.card)).all():
        content = zlib.compress(json.dumps(card["vocabulary"]).encode())
        statement = _models.update().where(_models.c.id == model_id)
        connection.execute(statement.values(vocabulary=content))
