"""Counts a job's usage of paid services across all its workers."""

from dataclasses import asdict

from sqlalchemy import select, update

from limner.sdk import Meter, Usage
from limner.store.database import Database
from limner.store.tables import jobs


class JobMeter(Meter):
    """A meter whose total is stored with the job, so that all workers share one cap."""

    def __init__(self, database: Database, job_id: int, plugin: str) -> None:
        super().__init__()
        self._database = database
        self._job_id = job_id
        self._plugin_name = plugin

    def add(self, usage: Usage, cap: float | None = None) -> bool:
        """Add `usage` unless the total would exceed `cap`. Return whether it was added."""
        with self._database.write(concurrent=True) as connection:
            query = select(jobs.c.usage).filter_by(id=self._job_id).with_for_update(key_share=True)
            usage_by_plugin = connection.scalar(query) or {}
            meter = Meter()
            meter.total = Usage(**usage_by_plugin.get(self._plugin_name, {}))
            is_allowed = meter.add(usage, cap)
            if is_allowed:
                usage_by_plugin[self._plugin_name] = asdict(meter.total)
                connection.execute(
                    update(jobs).filter_by(id=self._job_id).values(usage=usage_by_plugin)
                )
        return is_allowed
