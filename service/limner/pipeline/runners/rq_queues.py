"""RQ queues of work notifications, and the rate limiter that workers share through Redis.

A notification is an RQ job that holds only the ID of a Limner job with pending work. The tasks
themselves are leased in SQL, so a lost notification loses no work and a duplicate repeats none.

Workers call `Queue.dequeue_any` instead of running an `rq.Worker`. That class must own the main
thread, raises the connection's timeout to minutes, and calls whichever function a job names.
"""

import uuid
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry
from rq import Queue
from rq.exceptions import DequeueTimeout
from rq.serializers import JSONSerializer

from limner.errors import ServiceUnavailableError, UsageError
from limner.http.rate_limiter import HostRateState, RateLimiter

READ_QUEUE = "read"
FETCH_QUEUE = "fetch"
ANALYZE_QUEUE = "analyze"
REDIS_TIMEOUT_SECONDS = 20

_CONNECT_TIMEOUT_SECONDS = 5
_DEQUEUE_TIMEOUT_SECONDS = 1
_KEY_TTL_SECONDS = 3600
# RQ requires a function name for each job. This one is a label, and is never imported.
_NOTIFICATION_FUNCTION_NAME = "limner.process_job"

ResultT = TypeVar("ResultT")


def connect_redis(url: str) -> redis.Redis:
    """Create a Redis client with bounded timeouts. It connects on first use."""
    try:
        return redis.Redis.from_url(
            url,
            socket_connect_timeout=_CONNECT_TIMEOUT_SECONDS,
            socket_timeout=REDIS_TIMEOUT_SECONDS,
            retry=Retry(NoBackoff(), 1),
        )
    except ValueError as error:
        # The value is left out, because it may contain a password.
        raise UsageError("The setting redis_url must look like redis://host:6379/0.") from error


@contextmanager
def translate_redis_errors() -> Iterator[None]:
    """Raise any Redis error of the block as `ServiceUnavailableError`."""
    try:
        yield
    except redis.RedisError as error:
        raise ServiceUnavailableError(
            f"Cannot use Redis: {str(error).rstrip('.')}. Check the server and LIMNER_REDIS_URL."
        ) from error


def get_analysis_queue_name(plugin_name: str) -> str:
    """Return the name of the queue for one plugin's analysis tasks."""
    return f"{ANALYZE_QUEUE}-{plugin_name}"


class NotificationQueues:
    """The queues of one store. Their names include `store_id`, so that stores can share Redis."""

    def __init__(self, connection: redis.Redis, store_id: str) -> None:
        self._connection = connection
        self._prefix = f"limner-{store_id}-"

    def get_queue(self, name: str) -> Queue:
        """Return this store's RQ queue with the short name `name`."""
        return Queue(self._prefix + name, connection=self._connection, serializer=JSONSerializer)

    def enqueue_missing(self, name: str, target_counts: Mapping[str, int]) -> None:
        """Enqueue notifications, round-robin, until each job UID has its target count queued."""
        queue = self.get_queue(name)
        with translate_redis_errors():
            queued_counts = Counter(rq_id.partition("-")[0] for rq_id in queue.get_job_ids())
            for round_index in range(max(target_counts.values())):
                for job_uid, target_count in target_counts.items():
                    if queued_counts[job_uid] <= round_index < target_count:
                        queue.enqueue(
                            _NOTIFICATION_FUNCTION_NAME,
                            job_uid,
                            job_id=f"{job_uid}-{uuid.uuid4().hex}",
                            ttl=_KEY_TTL_SECONDS,
                        )

    def dequeue_notification(self, names: Sequence[str]) -> tuple[str, str] | None:
        """Remove a notification from the first non-empty queue, waiting up to a second.

        Returns the queue's short name and the Limner job UID, or None if all queues are empty.
        """
        queues = [self.get_queue(name) for name in names]
        with translate_redis_errors():
            try:
                dequeued = Queue.dequeue_any(
                    queues, _DEQUEUE_TIMEOUT_SECONDS, self._connection, serializer=JSONSerializer
                )
            except DequeueTimeout:
                return None
            if dequeued is None:
                return None
            notification, queue = dequeued
            # No acknowledgement is needed: the reconciler enqueues again while work remains.
            queue.intermediate_queue.remove(notification.id)
            notification.delete(remove_from_queue=False)
        job_uid, _, _ = notification.id.partition("-")
        return queue.name.removeprefix(self._prefix), job_uid


class SharedRateLimiter(RateLimiter):
    """Keeps each host's state in Redis and uses its clock, so the limit holds across workers."""

    def __init__(self, get_host_rate: Callable[[str], float], connection: redis.Redis) -> None:
        super().__init__(get_host_rate)
        self._redis = connection

    def _update_state(
        self, host: str, update: Callable[[HostRateState, float], ResultT]
    ) -> ResultT:
        key = f"limner:pace:{host}"

        def run_transaction(pipeline: Any) -> ResultT:
            stored_json = pipeline.get(key)
            seconds, microseconds = pipeline.time()
            state = HostRateState.from_json(stored_json) if stored_json else HostRateState()
            result = update(state, seconds + microseconds / 1e6)
            pipeline.multi()
            pipeline.set(key, state.to_json(), ex=_KEY_TTL_SECONDS)
            return result

        with self._lock, translate_redis_errors():
            return self._redis.transaction(run_transaction, key, value_from_callable=True)  # type: ignore[arg-type, return-value]
