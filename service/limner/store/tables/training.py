"""Tables for trained models and their examples."""

from sqlalchemy import (
    Boolean,
    Column,
    Double,
    Integer,
    LargeBinary,
    String,
    Table,
    UniqueConstraint,
)

from limner.store.tables.base import JSON_TYPE, define_id, define_reference, define_required, schema

models = Table(
    "models",
    schema,
    define_id(),
    define_required("name"),
    define_required("version", Integer),
    define_required("active", Boolean),
    define_required("digest"),
    define_required("card", JSON_TYPE),
    Column("evaluation", JSON_TYPE),
    define_required("weights", LargeBinary),  # In the safetensors format.
    # Compressed JSON. `card` needs only its slugs, so that listing models parses no thesaurus.
    Column("vocabulary", LargeBinary),
    UniqueConstraint("name", "version"),
)

examples = Table(
    "examples",
    schema,
    define_reference("model_id", "models", primary_key=True),
    define_reference("picture_id", "pictures", primary_key=True),
    define_required("shows", JSON_TYPE, key="positive_labels"),
    Column("lacks", JSON_TYPE, key="negative_labels"),  # Null: every other label.
    Column("book", String),
    Column("library", String),
    Column("year", Integer),
    # The label and score that cross-validation predicted, if that disagrees with the example.
    Column("guess", String),
    Column("doubt", Double),
    sqlite_with_rowid=False,
)
