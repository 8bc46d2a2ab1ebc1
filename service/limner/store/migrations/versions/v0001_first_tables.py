"""Create the initial schema."""

import secrets

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    """Create the tables, and generate the store's ID."""
    op.create_table(
        "catalogue_rows",
        sa.Column("source", sa.String(), nullable=False),
        sa.Column("key", sa.BigInteger(), nullable=False),
        sa.Column("line", sa.Integer(), nullable=False),
        sa.Column("fields", sa.JSON(), nullable=False),
        sa.Column("matched", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("source", "key", name="pk_catalogue_rows"),
    )
    op.create_table(
        "identity",
        sa.Column("uid", sa.String(), nullable=False),
        sa.PrimaryKeyConstraint("uid", name="pk_identity"),
    )
    op.create_table(
        "manifests",
        sa.Column("id", ID, nullable=False),
        sa.Column("uid", sa.String(), nullable=False),
        sa.Column("kind", sa.String(), nullable=False),
        sa.Column("location", sa.String(), nullable=False),
        sa.Column("signature", sa.String(), nullable=True),
        sa.Column("iiif_id", sa.String(), nullable=True),
        sa.Column("version", sa.Integer(), nullable=False),
        sa.Column("label", sa.String(), nullable=False),
        sa.Column("metadata", sa.JSON(), nullable=True),
        sa.Column("rights", sa.String(), nullable=True),
        sa.Column("attribution", sa.String(), nullable=True),
        sa.Column("provider", sa.String(), nullable=True),
        sa.Column("homepage", sa.String(), nullable=True),
        sa.Column("identifier", sa.String(), nullable=True),
        sa.Column("restricted", sa.Boolean(), nullable=False),
        sa.Column("published", sa.Boolean(), nullable=True),
        sa.Column("gone", sa.Boolean(), nullable=False),
        sa.Column("forgotten", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_manifests"),
        sa.UniqueConstraint("location", name="uq_manifests_location"),
        sa.UniqueConstraint("uid", name="uq_manifests_uid"),
    )
    op.create_index("ix_manifests_signature", "manifests", ["signature"], unique=False)
    op.create_table(
        "plugins",
        sa.Column("id", ID, nullable=False),
        sa.Column("name", sa.String(), nullable=False),
        sa.Column("threshold", sa.Double(), nullable=False),
        sa.Column("publish", sa.String(), nullable=False),
        sa.Column("space_id", ID, nullable=True),
        sa.PrimaryKeyConstraint("id", name="pk_plugins"),
        sa.UniqueConstraint("name", name="uq_plugins_name"),
    )
    op.create_table(
        "search_indexes",
        sa.Column("id", ID, nullable=False),
        sa.Column("name", sa.String(), nullable=False),
        sa.Column("space_id", ID, nullable=True),
        sa.Column("layout", sa.BigInteger(), nullable=False),
        sa.Column("position", sa.BigInteger(), nullable=False),
        sa.Column("live", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_search_indexes"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "sources",
        sa.Column("source", sa.String(), nullable=False),
        sa.Column("plugins", sa.JSON(), nullable=False),
        sa.Column("typed", sa.Boolean(), nullable=False),
        sa.Column("published", sa.Boolean(), nullable=True),
        sa.PrimaryKeyConstraint("source", name="pk_sources"),
    )
    op.create_table(
        "tokens",
        sa.Column("id", ID, nullable=False),
        sa.Column("digest", sa.String(), nullable=False),
        sa.Column("kind", sa.String(), nullable=False),
        sa.Column("expires_at", sa.Double(), nullable=True),
        sa.PrimaryKeyConstraint("id", name="pk_tokens"),
        sa.UniqueConstraint("digest", name="uq_tokens_digest"),
    )
    op.create_table(
        "workers",
        sa.Column("id", ID, nullable=False),
        sa.Column("seen_at", sa.Double(), nullable=False),
        sa.Column("queues", sa.JSON(), nullable=True),
        sa.Column("recipes", sa.JSON(), nullable=True),
        sa.PrimaryKeyConstraint("id", name="pk_workers"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "activities",
        sa.Column("id", ID, nullable=False),
        sa.Column("manifest_id", ID, nullable=False),
        sa.Column("kind", sa.String(), nullable=False),
        sa.Column("time", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(
            ["manifest_id"], ["manifests.id"], name="fk_activities_manifest_id", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name="pk_activities"),
        sqlite_autoincrement=True,
    )
    op.create_index(
        "ix_activities_manifest_id_id", "activities", ["manifest_id", "id"], unique=False
    )
    op.create_table(
        "canvases",
        sa.Column("id", ID, nullable=False),
        sa.Column("uid", sa.String(), nullable=False),
        sa.Column("manifest_id", ID, nullable=False),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("iiif_id", sa.String(), nullable=True),
        sa.Column("label", sa.String(), nullable=False),
        sa.Column("width", sa.Integer(), nullable=True),
        sa.Column("height", sa.Integer(), nullable=True),
        sa.Column("year", sa.Integer(), nullable=True),
        sa.Column("year_end", sa.Integer(), nullable=True),
        sa.Column("metadata", sa.JSON(), nullable=True),
        sa.Column("digest", sa.BigInteger(), nullable=False),
        sa.Column("gone", sa.Boolean(), nullable=False),
        sa.Column("forgotten", sa.Boolean(), nullable=False),
        sa.Column("credits", sa.JSON(), nullable=True),
        sa.ForeignKeyConstraint(
            ["manifest_id"], ["manifests.id"], name="fk_canvases_manifest_id", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name="pk_canvases"),
        sa.UniqueConstraint("uid", name="uq_canvases_uid"),
    )
    op.create_index(
        "ix_canvases_manifest_id_position", "canvases", ["manifest_id", "position"], unique=False
    )
    op.create_table(
        "documents",
        sa.Column("manifest_id", ID, nullable=False),
        sa.Column("digest", sa.BigInteger(), nullable=False),
        sa.Column("content", sa.LargeBinary(), nullable=False),
        sa.Column("etag", sa.String(), nullable=True),
        sa.Column("modified", sa.String(), nullable=True),
        sa.ForeignKeyConstraint(
            ["manifest_id"], ["manifests.id"], name="fk_documents_manifest_id", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("manifest_id", name="pk_documents"),
    )
    op.create_table(
        "duties",
        sa.Column("name", sa.String(), nullable=False),
        sa.Column("worker_id", ID, nullable=True),
        sa.ForeignKeyConstraint(
            ["worker_id"], ["workers.id"], name="fk_duties_worker_id", ondelete="SET NULL"
        ),
        sa.PrimaryKeyConstraint("name", name="pk_duties"),
    )
    op.create_table(
        "jobs",
        sa.Column("id", ID, nullable=False),
        sa.Column("uid", sa.String(), nullable=False),
        sa.Column("request", sa.JSON(), nullable=False),
        sa.Column("state", sa.String(), nullable=False),
        sa.Column("detached", sa.Boolean(), nullable=False),
        sa.Column("worker_id", ID, nullable=True),
        sa.Column("starts", sa.Integer(), nullable=False),
        sa.Column("reading", sa.Boolean(), nullable=False),
        sa.Column("pending", sa.BigInteger(), nullable=False),
        sa.Column("fetched", sa.BigInteger(), nullable=False),
        sa.Column("done", sa.BigInteger(), nullable=False),
        sa.Column("unchanged", sa.BigInteger(), nullable=False),
        sa.Column("skipped", sa.BigInteger(), nullable=False),
        sa.Column("failed", sa.BigInteger(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("started_at", sa.Double(), nullable=True),
        sa.Column("finished_at", sa.Double(), nullable=True),
        sa.Column("recipe_ids", sa.JSON(), nullable=True),
        sa.ForeignKeyConstraint(
            ["worker_id"], ["workers.id"], name="fk_jobs_worker_id", ondelete="SET NULL"
        ),
        sa.PrimaryKeyConstraint("id", name="pk_jobs"),
        sa.UniqueConstraint("uid", name="uq_jobs_uid"),
    )
    op.create_index("ix_jobs_state", "jobs", ["state"], unique=False)
    op.create_table(
        "labels",
        sa.Column("id", ID, nullable=False),
        sa.Column("plugin_id", ID, nullable=False),
        sa.Column("slug", sa.String(), nullable=False),
        sa.Column("names", sa.JSON(), nullable=True),
        sa.Column("uri", sa.String(), nullable=True),
        sa.Column("threshold", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(
            ["plugin_id"], ["plugins.id"], name="fk_labels_plugin_id", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name="pk_labels"),
        sa.UniqueConstraint("plugin_id", "slug", name="uq_labels_plugin_id_slug"),
    )
    op.create_table(
        "origins",
        sa.Column("source", sa.String(), nullable=False),
        sa.Column("manifest_id", ID, nullable=False),
        sa.Column("root", sa.String(), nullable=False),
        sa.Column("job_id", ID, nullable=False),
        sa.ForeignKeyConstraint(
            ["manifest_id"], ["manifests.id"], name="fk_origins_manifest_id", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("source", "manifest_id", name="pk_origins"),
        sqlite_with_rowid=False,
    )
    op.create_index("ix_origins_manifest_id", "origins", ["manifest_id"], unique=False)
    op.create_index("ix_origins_root", "origins", ["root"], unique=False)
    op.create_table(
        "recipes",
        sa.Column("id", ID, nullable=False),
        sa.Column("plugin_id", ID, nullable=False),
        sa.Column("fingerprint", sa.String(), nullable=False),
        sa.Column("version", sa.String(), nullable=False),
        sa.Column("model", sa.String(), nullable=True),
        sa.Column("revision", sa.String(), nullable=True),
        sa.Column("weights_digest", sa.String(), nullable=True),
        sa.Column("settings", sa.JSON(), nullable=False),
        sa.Column("inputs", sa.JSON(), nullable=False),
        sa.ForeignKeyConstraint(
            ["plugin_id"], ["plugins.id"], name="fk_recipes_plugin_id", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name="pk_recipes"),
        sa.UniqueConstraint("fingerprint", name="uq_recipes_fingerprint"),
    )
    op.create_table(
        "bookmarks",
        sa.Column("job_id", ID, nullable=False),
        sa.Column("location", sa.BigInteger(), nullable=False),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.ForeignKeyConstraint(
            ["job_id"], ["jobs.id"], name="fk_bookmarks_job_id", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("job_id", "location", name="pk_bookmarks"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "changes",
        sa.Column("id", ID, nullable=False),
        sa.Column("canvas_id", ID, nullable=False),
        sa.ForeignKeyConstraint(
            ["canvas_id"], ["canvases.id"], name="fk_changes_canvas_id", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name="pk_changes"),
        sa.UniqueConstraint("canvas_id", name="uq_changes_canvas_id"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "pictures",
        sa.Column("id", ID, nullable=False),
        sa.Column("uid", sa.String(), nullable=False),
        sa.Column("canvas_id", ID, nullable=False),
        sa.Column("slot", sa.Integer(), nullable=False),
        sa.Column("placement", sa.JSON(), nullable=True),
        sa.Column("parent_id", ID, nullable=True),
        sa.Column("finder_id", ID, nullable=True),
        sa.Column("crop", sa.JSON(), nullable=True),
        sa.Column("score", sa.Double(), nullable=True),
        sa.Column("image", sa.JSON(), nullable=True),
        sa.Column("image_key", sa.BigInteger(), nullable=True),
        sa.Column("digest", sa.BigInteger(), nullable=True),
        sa.Column("digest_key", sa.BigInteger(), nullable=True),
        sa.Column("width", sa.Integer(), nullable=True),
        sa.Column("height", sa.Integer(), nullable=True),
        sa.Column("gone", sa.Boolean(), nullable=False),
        sa.Column("forgotten", sa.Boolean(), nullable=False),
        sa.Column("enriched_at", sa.BigInteger(), nullable=True),
        sa.ForeignKeyConstraint(
            ["canvas_id"], ["canvases.id"], name="fk_pictures_canvas_id", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name="pk_pictures"),
        sa.UniqueConstraint("uid", name="uq_pictures_uid"),
    )
    op.create_index("ix_pictures_canvas_id", "pictures", ["canvas_id"], unique=False)
    op.create_table(
        "problems",
        sa.Column("id", ID, nullable=False),
        sa.Column("job_id", ID, nullable=False),
        sa.Column("source", sa.String(), nullable=True),
        sa.Column("canvas", sa.String(), nullable=True),
        sa.Column("outcome", sa.String(), nullable=False),
        sa.Column("cause", sa.String(), nullable=False),
        sa.Column("canvas_id", ID, nullable=True),
        sa.Column("host", sa.String(), nullable=True),
        sa.ForeignKeyConstraint(
            ["job_id"], ["jobs.id"], name="fk_problems_job_id", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name="pk_problems"),
    )
    op.create_index("ix_problems_job_id", "problems", ["job_id"], unique=False)
    op.create_table(
        "tasks",
        sa.Column("id", ID, nullable=False),
        sa.Column("job_id", ID, nullable=False),
        sa.Column("canvas_id", ID, nullable=False),
        sa.Column("stage", sa.String(), nullable=False),
        sa.Column("lane", sa.String(), nullable=False),
        sa.Column("worker_id", ID, nullable=True),
        sa.Column("strikes", sa.Integer(), nullable=False),
        sa.Column("progress", sa.JSON(), nullable=True),
        sa.ForeignKeyConstraint(
            ["canvas_id"], ["canvases.id"], name="fk_tasks_canvas_id", ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(
            ["job_id"], ["jobs.id"], name="fk_tasks_job_id", ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(
            ["worker_id"], ["workers.id"], name="fk_tasks_worker_id", ondelete="SET NULL"
        ),
        sa.PrimaryKeyConstraint("id", name="pk_tasks"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_tasks_canvas_id", "tasks", ["canvas_id"], unique=False)
    op.create_index(
        "ix_tasks_job_id_stage_lane_id", "tasks", ["job_id", "stage", "lane", "id"], unique=False
    )
    op.create_index("ix_tasks_worker_id", "tasks", ["worker_id"], unique=False)
    op.create_table(
        "cached_images",
        sa.Column("picture_id", ID, nullable=False),
        sa.Column("image_key", sa.BigInteger(), nullable=False),
        sa.Column("longest", sa.Integer(), nullable=False),
        sa.Column("shortest", sa.Integer(), nullable=False),
        sa.Column("name", sa.String(), nullable=False),
        sa.Column("bytes", sa.BigInteger(), nullable=False),
        sa.Column("used_at", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(
            ["picture_id"], ["pictures.id"], name="fk_cached_images_picture_id", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("picture_id", name="pk_cached_images"),
    )
    op.create_index("ix_cached_images_used_at", "cached_images", ["used_at"], unique=False)
    op.create_table(
        "features",
        sa.Column("picture_id", ID, nullable=False),
        sa.Column("plugin_id", ID, nullable=False),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("data", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(
            ["picture_id"], ["pictures.id"], name="fk_features_picture_id", ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(
            ["plugin_id"], ["plugins.id"], name="fk_features_plugin_id", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("picture_id", "plugin_id", "position", name="pk_features"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "links",
        sa.Column("picture_id", ID, nullable=False),
        sa.Column("plugin_id", ID, nullable=False),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("target", sa.String(), nullable=False),
        sa.Column("relation", sa.String(), nullable=False),
        sa.Column("score", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(
            ["picture_id"], ["pictures.id"], name="fk_links_picture_id", ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(
            ["plugin_id"], ["plugins.id"], name="fk_links_plugin_id", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("picture_id", "plugin_id", "position", name="pk_links"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "results",
        sa.Column("picture_id", ID, nullable=False),
        sa.Column("plugin_id", ID, nullable=False),
        sa.Column("recipe_id", ID, nullable=False),
        sa.Column("fingerprint", sa.BigInteger(), nullable=False),
        sa.Column("skipped", sa.String(), nullable=True),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.ForeignKeyConstraint(
            ["picture_id"], ["pictures.id"], name="fk_results_picture_id", ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(
            ["plugin_id"], ["plugins.id"], name="fk_results_plugin_id", ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(
            ["recipe_id"], ["recipes.id"], name="fk_results_recipe_id", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("picture_id", "plugin_id", name="pk_results"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "tags",
        sa.Column("picture_id", ID, nullable=False),
        sa.Column("plugin_id", ID, nullable=False),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("label_id", ID, nullable=False),
        sa.Column("score", sa.Double(), nullable=False),
        sa.Column("box", sa.JSON(), nullable=True),
        sa.ForeignKeyConstraint(
            ["label_id"], ["labels.id"], name="fk_tags_label_id", ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(
            ["picture_id"], ["pictures.id"], name="fk_tags_picture_id", ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(
            ["plugin_id"], ["plugins.id"], name="fk_tags_plugin_id", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("picture_id", "plugin_id", "position", name="pk_tags"),
        sqlite_with_rowid=False,
    )
    op.create_index("ix_tags_label_id_score", "tags", ["label_id", "score"], unique=False)
    op.create_table(
        "texts",
        sa.Column("picture_id", ID, nullable=False),
        sa.Column("plugin_id", ID, nullable=False),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("value", sa.String(), nullable=False),
        sa.Column("language", sa.String(), nullable=True),
        sa.Column("score", sa.Double(), nullable=False),
        sa.Column("box", sa.JSON(), nullable=True),
        sa.ForeignKeyConstraint(
            ["picture_id"], ["pictures.id"], name="fk_texts_picture_id", ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(
            ["plugin_id"], ["plugins.id"], name="fk_texts_plugin_id", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("picture_id", "plugin_id", "position", name="pk_texts"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "vectors",
        sa.Column("picture_id", ID, nullable=False),
        sa.Column("recipe_id", ID, nullable=False),
        sa.Column("data", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(
            ["picture_id"], ["pictures.id"], name="fk_vectors_picture_id", ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(
            ["recipe_id"], ["recipes.id"], name="fk_vectors_recipe_id", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("picture_id", "recipe_id", name="pk_vectors"),
    )
    op.bulk_insert(sa.table("identity", sa.column("uid")), [{"uid": secrets.token_hex(8)}])
