"""Due times of schedules, and the syncs that they start."""

from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from limner.errors import UsageError
from limner.operations.jobs import cancel_job
from limner.pipeline.scheduler import queue_due_syncs
from limner.sources.schedules import Schedule, parse_schedule
from tests.support.iiif_server import create_image
from tests.support.limner import STAFF_HEADERS, wait_until
from tests.support.sources import advance_schedules, list_jobs, load_sources

HOUR_SECONDS = 3600


def list_due_times(schedule, start, count):
    times = [datetime.fromisoformat(start).timestamp()]
    for _ in range(count):
        times.append(schedule.compute_next_time(times[-1], times[-1]))
    return times[1:]


@pytest.mark.parametrize(
    ("start", "expected"),
    [
        # 02:30 does not exist on 28 March, and occurs twice on 31 October.
        ("2027-03-27T12:00Z", ["2027-03-28T03:30+02:00", "2027-03-29T02:30+02:00"]),
        ("2027-10-30T12:00Z", ["2027-10-31T02:30+02:00", "2027-11-01T02:30+01:00"]),
        ("2027-10-31T02:10+01:00", ["2027-11-01T02:30+01:00"]),
    ],
)
def test_daily_schedule_is_due_once_when_the_clocks_change(start, expected):
    schedule = parse_schedule(None, "30 2 * * *", "europe/berlin")

    assert list_due_times(schedule, start, len(expected)) == [
        datetime.fromisoformat(time).timestamp() for time in expected
    ]


@given(st.integers(1, 10_000), st.integers(0, 10**8))
def test_interval_keeps_its_phase_after_any_delay(minutes, delay_seconds):
    due_time = 1_800_000_000
    now = due_time + delay_seconds

    next_time = Schedule(f"{minutes}m").compute_next_time(now, due_time)

    assert 0 < next_time - now <= minutes * 60
    assert (next_time - due_time) % (minutes * 60) == 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("59s", None, None), "from 1m to 366d, got 59s"),
        (("367d", None, None), "from 1m to 366d"),
        (("6", None, None), "with the unit"),
        (("-1h", None, None), "with the unit"),
        (("1h", None, "UTC"), "applies only to `cron`"),
        (("1h", "@daily", None), "Give either"),
        ((None, None, None), "Give either"),
        ((None, "* * * * * *", None), "five valid fields"),
        ((None, "61 * * * *", None), "five valid fields"),
        ((None, "0 R * * *", None), "five valid fields"),
        ((None, "0 0 31 2 *", None), "matches no date"),
        ((None, "@daily", "../Mars"), "IANA name"),
    ],
)
def test_invalid_schedule_is_refused(arguments, message):
    with pytest.raises(UsageError, match=message):
        parse_schedule(*arguments)


@pytest.mark.both_databases
@pytest.mark.slow
def test_each_due_time_queues_one_sync(limner, scans):
    limner.enrich_sources(scans)
    result = limner.run_command("sources", "schedule", scans, "--every", "1h")
    assert "Nothing runs the schedules now. Start `limner serve`." in result.stderr
    first_due_time = load_sources(limner)[str(scans)].next_sync
    databases = [limner.open_application().database for _ in range(6)]

    def run_schedulers():
        with ThreadPoolExecutor(len(databases)) as pool:
            list(pool.map(queue_due_syncs, databases))
        return [job.state for job in list_jobs(limner)[1:]]

    assert run_schedulers() == []
    advance_schedules(limner, 100 * HOUR_SECONDS)
    assert run_schedulers() == ["queued"]
    view = load_sources(limner)[str(scans)]
    assert view.state == "queued"
    assert view.next_sync.timestamp() == pytest.approx(first_due_time.timestamp(), abs=0.01)
    advance_schedules(limner, HOUR_SECONDS)
    assert run_schedulers() == ["queued"]
    cancel_job(limner.open_application(), view.job)
    assert run_schedulers() == ["cancelled", "queued"]
    cancel_job(limner.open_application(), list_jobs(limner)[-1].uid)
    assert run_schedulers() == ["cancelled", "cancelled"]


@pytest.mark.both_databases
@pytest.mark.slow
def test_api_sets_and_clears_schedule_and_submits_one_sync(limner, scans):
    limner.enrich_sources(scans)
    client = limner.create_client()
    route = f"/api/v1/sources/{load_sources(limner)[str(scans)].id}"

    def send(method, path, body=None):
        return client.open(route + path, method=method, json=body, headers=STAFF_HEADERS)

    nightly = send("PUT", "/schedule", {"cron": "0 2 * * *", "time_zone": "Asia/Kolkata"}).json
    assert nightly["next_sync"].endswith("T20:30:00Z")
    hourly = send("PUT", "/schedule", {"every": "1H"}).json
    assert hourly["schedule"] == {"every": "1h", "cron": None, "time_zone": None}
    assert send("PUT", "/schedule", {"every": "1h"}).json == hourly
    assert send("PUT", "/schedule", {}).status_code == 400
    cleared = send("DELETE", "/schedule").json
    assert (cleared["schedule"], cleared["next_sync"]) == (None, None)
    first, second = send("POST", "/sync"), send("POST", "/sync")
    assert (first.status_code, first.json["sources"]) == (202, [str(scans)])
    assert second.headers["Location"] == first.headers["Location"]


@pytest.mark.both_databases
@pytest.mark.services
def test_server_runs_schedule_through_a_failure(limner, scans, tmp_path):
    catalogue = tmp_path / "catalogue.csv"
    catalogue.write_text("file,title\n1.jpg,Harbour\n")
    limner.run_command("enrich", scans, "--plugins", "colour", "--metadata", catalogue)
    limner.run_command("sources", "schedule", scans, "--every", "1h")
    scans.rename(unmounted := tmp_path / "unmounted")

    def wait_for_state(state):
        advance_schedules(limner, HOUR_SECONDS)
        wait_until(lambda: limner.run_json_command("sources")["items"][0]["state"] == state)

    with limner.run_server("serve", "--workers", 1):
        wait_for_state("failing")
        assert limner.run_command("sources").stderr == ""
        unmounted.rename(scans)
        create_image("yellow").save(scans / "11.png")
        catalogue.write_text("file,title\n11.png,Lighthouse\n")
        wait_for_state("ok")

    assert [job.state for job in list_jobs(limner)] == ["done", "failed", "done"]
    assert limner.list_pictures()[-1].label == "Lighthouse"
