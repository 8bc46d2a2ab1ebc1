"""Parses a source's schedule, and computes its due times. It does no I/O."""

import re
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

from croniter import CroniterBadDateError, croniter

from limner import limits
from limner.errors import UsageError

_DEFAULT_TIME_ZONE = "UTC"
_SECONDS_BY_UNIT = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}
_INTERVAL_PATTERN = re.compile(r"([0-9]{1,9}) ?([smhdw])")
_CRON_FIELD_COUNT = 5
_MAX_CRON_CHARACTERS = 200


@dataclass(frozen=True, slots=True)
class Schedule:
    """An interval such as `6h` or, with `time_zone`, a cron expression."""

    expression: str
    time_zone: str | None = None

    def compute_next_time(self, now: float, last_due_time: float | None = None) -> float:
        """Return the first due time after `now`, in Unix seconds.

        An interval counts from `last_due_time`, so that a late start does not shift later ones.
        """
        if self.time_zone is None:
            interval_seconds = _parse_interval(self.expression)
            start = now if last_due_time is None else last_due_time
            return start + ((now - start) // interval_seconds + 1) * interval_seconds
        zone = ZoneInfo(self.time_zone)
        # Given the zone, croniter yields a local time twice on the day when it occurs twice.
        local_times = croniter(
            self.expression, datetime.fromtimestamp(now, zone).replace(tzinfo=None, fold=0)
        )
        while True:
            due_time: float = local_times.get_next(datetime).replace(tzinfo=zone).timestamp()
            if due_time > now:
                return due_time


def parse_schedule(every: str | None, cron: str | None, time_zone: str | None) -> Schedule:
    """Validate and normalize an interval, or a cron expression with its time zone."""
    if every is not None and cron is None:
        if time_zone is not None:
            raise UsageError("`time_zone` applies only to `cron`, not to `every`.")
        interval = every.strip().lower()
        _parse_interval(interval)
        return Schedule(interval.replace(" ", ""))
    if cron is None or every is not None:
        raise UsageError("Give either `every`, such as 6h, or `cron`, such as '0 2 * * *'.")
    return Schedule(_normalize_cron(cron), _normalize_time_zone(time_zone or _DEFAULT_TIME_ZONE))


def _parse_interval(interval: str) -> int:
    """Return the number of seconds in `interval`, which must be within the limits."""
    match = _INTERVAL_PATTERN.fullmatch(interval)
    if not match:
        raise UsageError(
            "`every` must be a whole number with the unit m, h, d or w, such as 30m or 6h, "
            f"got {interval[:50]!r}."
        )
    seconds = int(match[1]) * _SECONDS_BY_UNIT[match[2]]
    if not limits.MIN_SYNC_INTERVAL_SECONDS <= seconds <= limits.MAX_SYNC_INTERVAL_SECONDS:
        raise UsageError(
            f"`every` must be from {limits.MIN_SYNC_INTERVAL_SECONDS // 60}m to "
            f"{limits.MAX_SYNC_INTERVAL_SECONDS // _SECONDS_BY_UNIT['d']}d, got {interval}."
        )
    return seconds


def _normalize_cron(cron: str) -> str:
    fields = cron.lower().split()
    expression = " ".join(fields)
    is_alias = len(fields) == 1 and expression.startswith("@")
    # A sixth field is seconds, which could go below the minimum interval.
    is_valid = (
        (is_alias or len(fields) == _CRON_FIELD_COUNT)
        and len(expression) <= _MAX_CRON_CHARACTERS
        and croniter.is_valid(expression)
        # croniter draws a field `R` at random for each due time, so it could be due twice a day.
        and not any(re.match(r"r\b", field) for field in fields)
    )
    if not is_valid:
        raise UsageError(
            "`cron` must be five valid fields (minute, hour, day, month, weekday), "
            f"such as '0 2 * * *', got {cron[:_MAX_CRON_CHARACTERS]!r}."
        )
    try:
        croniter(expression).get_next()
    except CroniterBadDateError as error:
        raise UsageError(f"`cron` matches no date, got {expression!r}.") from error
    return expression


def _normalize_time_zone(name: str) -> str:
    if zone_name := _load_zone_names().get(name.strip().lower()):
        return zone_name
    raise UsageError(f"`time_zone` must be an IANA name, such as Europe/Berlin, got {name[:50]!r}.")


@cache
def _load_zone_names() -> dict[str, str]:
    # `localtime` would mean another zone on each machine.
    return {name.lower(): name for name in available_timezones() - {"localtime"}}
