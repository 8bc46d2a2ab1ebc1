"""Tracks workers by heartbeat, stores their capabilities, and elects a leader per role."""

from collections.abc import Collection
from dataclasses import dataclass

from sqlalchemy import ColumnElement, Connection, delete, select, update

from limner.store.database import build_clock_expression, upsert_rows
from limner.store.models import find_outdated_recipe_ids
from limner.store.tables import leader_roles, tasks, workers

HEARTBEAT_TIMEOUT_SECONDS: float = 20
"""A worker expires if it sends no heartbeat for this long."""


@dataclass(frozen=True, slots=True)
class WorkerCapabilities:
    """The queues that a worker consumes, and its recipe IDs by plugin name."""

    queues: Collection[str] = ()
    recipe_ids: dict[str, int] | None = None


def is_alive(connection: Connection) -> ColumnElement[bool]:
    """Build the condition that a worker's last heartbeat is within HEARTBEAT_TIMEOUT_SECONDS."""
    return workers.c.seen_at >= build_clock_expression(connection) - HEARTBEAT_TIMEOUT_SECONDS


def register_worker(connection: Connection) -> int:
    """Insert a worker and return its ID."""
    statement = (
        workers.insert().values(seen_at=build_clock_expression(connection)).returning(workers.c.id)
    )
    return int(connection.execute(statement).scalar_one())


def send_heartbeat(
    connection: Connection, worker_id: int, capabilities: WorkerCapabilities
) -> None:
    """Renew the worker's leases. A worker that had expired is registered again without them."""
    row = {
        "id": worker_id,
        "seen_at": connection.scalar(select(build_clock_expression(connection))),
    }
    upsert_rows(
        connection,
        workers,
        ["id"],
        [row | {"queues": list(capabilities.queues), "recipes": capabilities.recipe_ids}],
    )


def is_registered(connection: Connection, worker_id: int) -> bool:
    """Return whether the worker exists. A removed one gets no lease until its next heartbeat."""
    return connection.scalar(select(workers.c.id).filter_by(id=worker_id)) is not None


def has_expired_workers(connection: Connection) -> bool:
    """Return whether any worker has sent no heartbeat for HEARTBEAT_TIMEOUT_SECONDS."""
    return connection.scalar(select(workers.c.id).where(~is_alive(connection)).limit(1)) is not None


def remove_expired_workers(connection: Connection) -> None:
    """Delete workers with no heartbeat for HEARTBEAT_TIMEOUT_SECONDS and release their leases.

    Increments the crash count of each task that they were analyzing, since it may be the cause.
    """
    expired_ids = connection.scalars(select(workers.c.id).where(~is_alive(connection))).all()
    leased_tasks = (
        update(tasks).where(tasks.c.worker_id.in_(expired_ids)).filter_by(stage="analyze")
    )
    connection.execute(leased_tasks.values(crash_count=tasks.c.crash_count + 1))
    connection.execute(delete(workers).where(workers.c.id.in_(expired_ids)))


def unregister_worker(connection: Connection, worker_id: int) -> None:
    """Delete a worker, which releases its leases and leader roles."""
    connection.execute(delete(workers).filter_by(id=worker_id))


def list_live_capabilities(connection: Connection) -> list[WorkerCapabilities]:
    """List the capabilities of live workers, oldest first, without outdated model versions."""
    query = select(workers).where(is_alive(connection)).order_by(workers.c.id)
    rows = connection.execute(query).all()
    recipe_ids = {recipe_id for row in rows for recipe_id in (row.recipes or {}).values()}
    outdated_ids = find_outdated_recipe_ids(connection, recipe_ids)
    live_workers = []
    for row in rows:
        current_ids = {
            name: recipe_id
            for name, recipe_id in (row.recipes or {}).items()
            if recipe_id not in outdated_ids
        }
        live_workers.append(WorkerCapabilities(row.queues or (), current_ids))
    return live_workers


def get_available_recipe_ids(live_workers: Collection[WorkerCapabilities]) -> dict[str, int]:
    """Return, by plugin name, the recipe ID of the newest worker that has the plugin."""
    return {
        name: recipe_id
        for worker in live_workers
        for name, recipe_id in (worker.recipe_ids or {}).items()
    }


def get_leader_id(connection: Connection, leader_role: str) -> int | None:
    """Return the ID of the worker that holds `leader_role`, or None."""
    leader_id: int | None = connection.scalar(
        select(leader_roles.c.worker_id).filter_by(name=leader_role)
    )
    return leader_id


def has_live_leader(connection: Connection, leader_role: str) -> bool:
    """Return whether a worker with a current heartbeat holds `leader_role`."""
    query = select(workers.c.id).join(leader_roles).where(leader_roles.c.name == leader_role)
    return connection.scalar(query.where(is_alive(connection))) is not None


def acquire_leadership(connection: Connection, leader_role: str, worker_id: int) -> bool:
    """Give `leader_role` to `worker_id` if it is vacant. Return whether that worker holds it."""
    if get_leader_id(connection, leader_role) is None and is_registered(connection, worker_id):
        upsert_rows(
            connection, leader_roles, ["name"], [{"name": leader_role, "worker_id": worker_id}]
        )
    return get_leader_id(connection, leader_role) == worker_id
