"""Tables for work in progress: workers, jobs, tasks and the image cache.

A lease is a reference to a worker, and ends when that worker's row is deleted.
"""

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Double,
    Index,
    Integer,
    String,
    Table,
)

from limner.store.tables.base import (
    ID_TYPE,
    JSON_TYPE,
    define_id,
    define_reference,
    define_required,
    schema,
)

workers = Table(
    "workers",
    schema,
    define_id(),
    define_required("seen_at", Double),
    Column("queues", JSON_TYPE),
    Column("recipes", JSON_TYPE),
    sqlite_autoincrement=True,
)

leader_roles = Table(
    "duties",
    schema,
    Column("name", String, primary_key=True),
    define_reference("worker_id", "workers", nullable=True),
)

jobs = Table(
    "jobs",
    schema,
    define_id(),
    define_required("uid", unique=True),
    define_required("request", JSON_TYPE),
    define_required("state", index=True),
    define_required("detached", Boolean),  # Submitted to a service, which resumes it by itself.
    define_reference("worker_id", "workers", nullable=True),
    define_required("starts", Integer, key="start_count", default=0),
    define_required("reading", Boolean, default=True),
    *(
        define_required(name, BigInteger, default=0)
        for name in ("pending", "fetched", "done", "unchanged", "skipped", "failed")
    ),
    define_required("created_at", Double),
    Column("started_at", Double),
    Column("finished_at", Double),
    Column("recipe_ids", JSON_TYPE),  # The plan, where several workers share it.
    Column("usage", JSON_TYPE),  # Usage of paid services, by plugin.
)

read_checkpoints = Table(
    "bookmarks",
    schema,
    define_reference("job_id", "jobs", primary_key=True),
    Column("location", BigInteger, primary_key=True),
    define_required("position", Integer),
    sqlite_with_rowid=False,
)

tasks = Table(
    "tasks",
    schema,
    define_id(),
    define_reference("job_id", "jobs"),
    define_reference("canvas_id", "canvases", index=True),
    define_required("stage"),
    define_required("lane", key="queue_name"),
    define_reference("worker_id", "workers", nullable=True, index=True),
    define_required("strikes", Integer, key="crash_count", default=0),
    Column("progress", JSON_TYPE),
    Index(None, "job_id", "stage", "queue_name", "id"),
    sqlite_autoincrement=True,
)

problems = Table(
    "problems",
    schema,
    define_id(),
    define_reference("job_id", "jobs", index=True),
    Column("source", String),
    Column("canvas", String),
    define_required("outcome"),
    define_required("cause"),
    Column("canvas_id", ID_TYPE),
    Column("host", String),
    Column("trail", JSON_TYPE, key="ancestor_urls"),
)

cached_images = Table(
    "cached_images",
    schema,
    define_reference("picture_id", "pictures", primary_key=True),
    define_required("image_key", BigInteger),
    define_required("longest", Integer),
    define_required("shortest", Integer),
    define_required("name"),
    define_required("bytes", BigInteger),
    define_required("used_at", Double, index=True),
)
