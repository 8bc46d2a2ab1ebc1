"""Records how far a job has read each source, so that another worker can resume reading."""

from collections.abc import Iterable

from sqlalchemy import Connection, delete, select

from limner.store import identifiers
from limner.store.bulk import is_in_integers
from limner.store.bulk_queries import bulk_insert_rows
from limner.store.database import upsert_rows
from limner.store.tables import read_checkpoints

FINISHED_POSITION = 2**31 - 1


class ReadCheckpoints:
    """The checkpoints of one job. A position is the number of canvases stored and counted."""

    def __init__(self, connection: Connection, job_id: int) -> None:
        self._job_id = job_id
        rows = connection.execute(select(read_checkpoints).filter_by(job_id=job_id))
        self._initial_positions = {row.location: row.position for row in rows}

    def get_position(self, location: str) -> int:
        """Return the position that `location` had when this object was created."""
        if not self._initial_positions:
            return 0
        return int(self._initial_positions.get(identifiers.compute_digest(location), 0))

    def is_finished(self, location: str) -> bool:
        """Return whether `location` had been read completely when this object was created."""
        return self.get_position(location) == FINISHED_POSITION

    def save_position(
        self, connection: Connection, location: str, position: int = FINISHED_POSITION
    ) -> None:
        """Store `position` for `location`. The default marks it as read completely."""
        row = {
            "job_id": self._job_id,
            "location": identifiers.compute_digest(location),
            "position": position,
        }
        upsert_rows(connection, read_checkpoints, ["job_id", "location"], [row])

    def mark_finished(self, connection: Connection, locations: Iterable[str]) -> None:
        """Mark `locations` as read completely."""
        digests = list(map(identifiers.compute_digest, locations))
        statement = delete(read_checkpoints).filter_by(job_id=self._job_id)
        connection.execute(statement.where(is_in_integers(read_checkpoints.c.location, digests)))
        rows = [
            {"job_id": self._job_id, "location": digest, "position": FINISHED_POSITION}
            for digest in digests
        ]
        bulk_insert_rows(connection, read_checkpoints, rows)
