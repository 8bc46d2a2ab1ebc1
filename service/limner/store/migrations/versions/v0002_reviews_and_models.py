"""Add reviews, reviewers, samples and trained models."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    """Create the tables and columns of format 0002."""
    op.create_table(
        "models",
        sa.Column("id", ID, nullable=False),
        sa.Column("name", sa.String(), nullable=False),
        sa.Column("version", sa.Integer(), nullable=False),
        sa.Column("active", sa.Boolean(), nullable=False),
        sa.Column("digest", sa.String(), nullable=False),
        sa.Column("card", sa.JSON(), nullable=False),
        sa.Column("evaluation", sa.JSON(), nullable=True),
        sa.Column("weights", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_models"),
        sa.UniqueConstraint("name", "version", name="uq_models_name_version"),
    )
    op.create_table(
        "reviewers",
        sa.Column("id", ID, nullable=False),
        sa.Column("name", sa.String(), nullable=False),
        sa.Column("role", sa.String(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_reviewers"),
        sa.UniqueConstraint("name", name="uq_reviewers_name"),
    )
    op.create_table(
        "reviews",
        sa.Column("id", ID, nullable=False),
        sa.Column("uid", sa.String(), nullable=False),
        sa.Column("reviewer", sa.String(), nullable=False),
        sa.Column("action", sa.String(), nullable=False),
        sa.Column("time", sa.Double(), nullable=False),
        sa.Column("note", sa.String(), nullable=True),
        sa.Column("undone_by", sa.String(), nullable=True),
        sa.Column("undone_at", sa.Double(), nullable=True),
        sa.PrimaryKeyConstraint("id", name="pk_reviews"),
        sa.UniqueConstraint("uid", name="uq_reviews_uid"),
    )
    op.create_table(
        "samples",
        sa.Column("label_id", ID, nullable=False),
        sa.Column("recipe_id", ID, nullable=False),
        sa.Column("precision", sa.Double(), nullable=False),
        sa.Column("steps", sa.JSON(), nullable=False),
        sa.Column("drawn_by", sa.String(), nullable=False),
        sa.Column("drawn_at", sa.Double(), nullable=False),
        sa.Column("in_force", sa.Boolean(), nullable=False),
        sa.ForeignKeyConstraint(
            ["label_id"], ["labels.id"], name="fk_samples_label_id", ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(
            ["recipe_id"], ["recipes.id"], name="fk_samples_recipe_id", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("label_id", name="pk_samples"),
    )
    op.create_table(
        "decisions",
        sa.Column("picture_id", ID, nullable=False),
        sa.Column("label_id", ID, nullable=False),
        sa.Column("review_id", ID, nullable=False),
        sa.Column("accepted", sa.Boolean(), nullable=False),
        sa.ForeignKeyConstraint(
            ["label_id"], ["labels.id"], name="fk_decisions_label_id", ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(
            ["picture_id"], ["pictures.id"], name="fk_decisions_picture_id", ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(
            ["review_id"], ["reviews.id"], name="fk_decisions_review_id", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("picture_id", "label_id", "review_id", name="pk_decisions"),
        sqlite_with_rowid=False,
    )
    op.create_index("ix_decisions_label_id", "decisions", ["label_id"], unique=False)
    op.create_index("ix_decisions_review_id", "decisions", ["review_id"], unique=False)
    op.create_table(
        "examples",
        sa.Column("model_id", ID, nullable=False),
        sa.Column("picture_id", ID, nullable=False),
        sa.Column("shows", sa.JSON(), nullable=False),
        sa.Column("lacks", sa.JSON(), nullable=True),
        sa.Column("book", sa.String(), nullable=True),
        sa.Column("library", sa.String(), nullable=True),
        sa.Column("year", sa.Integer(), nullable=True),
        sa.Column("guess", sa.String(), nullable=True),
        sa.Column("doubt", sa.Double(), nullable=True),
        sa.ForeignKeyConstraint(
            ["model_id"], ["models.id"], name="fk_examples_model_id", ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(
            ["picture_id"], ["pictures.id"], name="fk_examples_picture_id", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("model_id", "picture_id", name="pk_examples"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "sampled",
        sa.Column("label_id", ID, nullable=False),
        sa.Column("picture_id", ID, nullable=False),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("score", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(
            ["label_id"], ["labels.id"], name="fk_sampled_label_id", ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(
            ["picture_id"], ["pictures.id"], name="fk_sampled_picture_id", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("label_id", "picture_id", name="pk_sampled"),
        sqlite_with_rowid=False,
    )
    op.add_column("changes", sa.Column("only_tags_since", ID, nullable=True))
    op.add_column("labels", sa.Column("never_as", sa.JSON(), nullable=True))
    op.add_column("labels", sa.Column("vouched_recipe_id", ID, nullable=True))
    op.add_column("labels", sa.Column("vouched_from", sa.Double(), nullable=True))
    op.add_column("plugins", sa.Column("chosen", sa.JSON(), nullable=True))
    op.add_column("tags", sa.Column("accepted", sa.Boolean(), nullable=True))
    op.add_column("tokens", sa.Column("reviewer_id", ID, nullable=True))
