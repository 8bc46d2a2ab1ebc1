"""Failure isolation between plugins, pictures and sources, and recovery from interruptions."""

import errno
import json
import pathlib
import signal
import threading
from contextlib import closing, suppress

import pytest
from sqlalchemy import event, func, select
from sqlalchemy.pool import Pool

from limner.errors import PluginError, StorageError
from limner.pipeline.job_requests import build_job_request
from limner.pipeline.runners.local import run_local_job
from limner.store import jobs, tables, workers
from tests.support.iiif_server import FakeResponse, create_image
from tests.support.limner import LimnerHarness, get_nonzero_counts, wait_until

pytestmark = pytest.mark.both_databases


@pytest.mark.slow
def test_plugin_error_fails_only_that_picture(limner, iiif_server, analyzed_counts):
    book = iiif_server.add_book(colours=["red", "lime", "blue", "yellow", "red"])
    job = limner.enrich_sources(book, plugins="moody,colour")

    assert get_nonzero_counts(job) == {"done": 3, "failed": 2}
    assert sorted(problem.cause for problem in job.problems) == [
        "Plugin moody failed: RuntimeError: cannot bear green",
        "Plugin moody failed: too blue",
    ]
    assert limner.list_published_labels() == [
        ["fine", "red"],
        ["green"],
        ["blue"],
        [],
        ["fine", "red"],
    ]
    analyzed_counts.clear()
    job = limner.enrich_sources(book, plugins="moody,colour")
    assert get_nonzero_counts(job) == {"unchanged": 3, "failed": 2}
    assert "colour" not in analyzed_counts


def test_picture_skipped_by_all_plugins_is_reported_with_reason(limner, iiif_server):
    job = limner.enrich_sources(iiif_server.add_book(colours=["yellow"]), plugins="moody")

    assert get_nonzero_counts(job) == {"skipped": 1}
    assert job.problems[0].cause == "too bright"


@pytest.mark.parametrize(
    ("plugin", "cause"),
    [
        ("missing", "Plugin missing cannot run: cannot import no_such_module:Missing"),
        ("orphan", "Plugin orphan cannot run: it needs the plugin nobody, which is not installed"),
        ("unloadable", "Plugin unloadable cannot load: OSError: the weights are corrupt"),
    ],
)
def test_broken_plugin_is_reported_without_stopping_others(limner, iiif_server, plugin, cause):
    job = limner.enrich_sources(iiif_server.add_book(), plugins=f"{plugin},colour")

    assert job.problems[0].cause.startswith(cause)
    assert limner.list_published_labels() == [["red"], ["green"], ["blue"]]


def test_job_without_usable_plugin_fetches_nothing(limner, iiif_server):
    with pytest.raises(PluginError, match="Plugin missing"):
        limner.enrich_sources(iiif_server.add_book(), plugins="missing")
    assert iiif_server.requests == []


def test_job_fails_if_its_only_plugin_cannot_load(limner, iiif_server):
    job = limner.enrich_sources(iiif_server.add_book(), plugins="unloadable")

    assert job.state == "failed"
    assert get_nonzero_counts(job) == {"failed": 3}


def test_plugin_that_modifies_its_input_affects_no_other(limner, iiif_server):
    limner.update_settings(plugins__large__longest_side=64)
    limner.enrich_sources(iiif_server.add_book(colours=["red"]), plugins="large,colour")

    assert limner.list_published_labels() == [["size-64x48", "red"]]


@pytest.mark.slow
def test_invalid_sources_are_reported_without_stopping_valid_one(limner, iiif_server):
    sources = {
        iiif_server.add_file("/page", b"<!DOCTYPE html><p>A catalogue page"): "web page",
        iiif_server.add_file("/half", b'{"items": ['): "not valid JSON",
        iiif_server.add_file("/other", {"type": "Person"}): "not a IIIF manifest",
        f"{iiif_server.url}/gone": "404",
    }
    job = limner.enrich_sources(*sources, iiif_server.add_book())

    assert get_nonzero_counts(job) == {"done": 3}
    assert {
        problem.source: sources[problem.source] in problem.cause for problem in job.problems
    } == dict.fromkeys(sources, True)


def test_job_reports_outcome_for_every_canvas(limner, iiif_server):
    canvases = [
        iiif_server.add_canvas(name) for name in ("good", "missing", "html", "empty", "sound")
    ]
    del iiif_server.images["missing"]
    iiif_server.queued_responses["/image/html"] = [FakeResponse(body=b"<html>Sign in</html>")] * 3
    canvases[3]["items"] = []
    canvases[4]["items"][0]["items"][0]["body"] = {
        "id": f"{iiif_server.url}/a.mp3",
        "type": "Sound",
    }
    job = limner.enrich_sources(iiif_server.add_manifest("book", canvases))

    assert get_nonzero_counts(job) == {"done": 1, "skipped": 2, "failed": 2}
    causes = {problem.canvas.rpartition("/")[2]: problem.cause for problem in job.problems}
    expected = {"missing": "404", "html": "web page", "empty": "no image", "sound": "audio"}
    assert {name: fragment in causes[name] for name, fragment in expected.items()} == dict.fromkeys(
        expected, True
    )


def test_missing_image_does_not_block_others_on_its_canvas(limner, iiif_server):
    canvas, second_canvas = iiif_server.add_canvas("left"), iiif_server.add_canvas("right")
    canvas["items"][0]["items"] += second_canvas["items"][0]["items"]
    del iiif_server.images["left"]

    job = limner.enrich_sources(iiif_server.add_manifest("book", [canvas]))
    assert get_nonzero_counts(job) == {"failed": 1}
    assert limner.list_published_labels() == [["red"]]


@pytest.mark.slow
def test_full_cache_disk_fails_job_but_keeps_finished_work(limner, iiif_server, monkeypatch):
    limner.enrich_sources(iiif_server.add_book(colours=["red"]))

    def raise_disk_full(path, content):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(pathlib.Path, "write_bytes", raise_disk_full)
        job = limner.enrich_sources(iiif_server.add_book())

    assert job.state == "failed"
    assert get_nonzero_counts(job) == {"unchanged": 1, "failed": 2}
    assert "No space left on device" in job.problems[0].cause
    job = limner.enrich_sources(iiif_server.add_book())
    assert get_nonzero_counts(job) == {"done": 2, "unchanged": 1}


@pytest.mark.slow
def test_job_resumes_after_full_sqlite_disk(tmp_path, iiif_server):
    limner = LimnerHarness(tmp_path)
    limner.enrich_sources(iiif_server.add_book("small"))
    large_book = iiif_server.add_book("large", ["red"] * 400)

    def forbid_growth(connection, _):
        connection.execute("PRAGMA max_page_count=1")

    event.listen(Pool, "connect", forbid_growth)
    try:
        cause = limner.enrich_sources(large_book).problems[-1].cause
    except StorageError as error:
        cause = str(error)
    finally:
        event.remove(Pool, "connect", forbid_growth)

    assert "disk is full" in cause
    assert len(limner.list_pictures()) == 3
    assert get_nonzero_counts(limner.enrich_sources(large_book)) == {"done": 400}


def count_results(limner):
    # This is polled, so connections left open would exhaust the server's limit.
    with closing(limner.open_application().database) as database, database.read() as connection:
        return connection.scalar(select(func.count()).select_from(tables.results))


@pytest.mark.parametrize("signal_number", [signal.SIGKILL, signal.SIGINT], ids=["kill", "ctrl-c"])
@pytest.mark.slow
def test_interrupted_job_resumes_without_loss_or_duplicates(limner, iiif_server, signal_number):
    book = iiif_server.add_book(colours=["red", "lime", "blue"] * 50)
    limner.update_settings(plugins__colour__delay=0.02)
    for has_progressed in (lambda: iiif_server.image_requests, lambda: count_results(limner) >= 20):
        process = limner.start_command("enrich", book, "--plugins", "colour")
        wait_until(has_progressed)
        process.send_signal(signal_number)
        _, stderr = process.communicate(timeout=30)
        assert "Traceback" not in stderr
        if signal_number == signal.SIGINT:
            assert process.returncode == 130, stderr
            assert "resume" in stderr
    saved_count = count_results(limner)
    limner.update_settings(plugins__colour__delay=0)

    assert 20 <= saved_count < 150
    job = limner.enrich_sources(book)
    assert get_nonzero_counts(job) == {"done": 150 - saved_count, "unchanged": saved_count}
    assert limner.list_published_labels() == [["red"], ["green"], ["blue"]] * 50


def test_ctrl_c_inside_database_driver_interrupts_job(limner, iiif_server):
    limner.update_settings(plugins__colour__delay=0.5)
    application = limner.open_application()
    request = build_job_request(application, [iiif_server.add_book()], ["colour"], typed=True)
    job_started = threading.Event()
    signal_sent = threading.Event()

    def raise_and_swallow_sigint(*_):
        is_main_thread = threading.current_thread() is threading.main_thread()
        if is_main_thread and job_started.is_set() and not signal_sent.is_set():
            signal_sent.set()
            with suppress(KeyboardInterrupt):
                signal.raise_signal(signal.SIGINT)

    event.listen(application.database.engine, "before_cursor_execute", raise_and_swallow_sigint)
    with pytest.raises(KeyboardInterrupt):
        run_local_job(application, request, lambda _: job_started.set())

    with application.database.read() as connection:
        assert jobs.list_recent_jobs(connection, 1)[0].state == "interrupted"
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


@pytest.mark.slow
def test_job_of_killed_process_is_interrupted(limner, iiif_server, monkeypatch):
    limner.update_settings(plugins__moody__deadly=True)
    limner.run_command(
        "enrich", iiif_server.add_book(), "--plugins", "moody", status=-signal.SIGKILL
    )
    monkeypatch.setattr(workers, "HEARTBEAT_TIMEOUT_SECONDS", 0.2)
    database = limner.open_application().database

    def get_job_state():
        with database.read() as connection:
            return jobs.list_recent_jobs(connection, 1)[0].state

    wait_until(lambda: get_job_state() == "interrupted", 5)

    limner.enrich_sources(iiif_server.add_book(), plugins="title")
    with limner.open_application().database.read() as connection:
        assert connection.scalar(select(func.count()).select_from(tables.tasks)) == 0


@pytest.mark.slow
def test_concurrent_commands_share_new_data_directory(limner, iiif_server):
    book = iiif_server.add_book(colours=["red", "blue"] * 30)
    processes = [
        limner.start_command("enrich", book, "--plugins", "colour,halves") for _ in range(2)
    ]

    for process in processes:
        messages = [
            line for line in process.communicate()[1].splitlines() if "Enriching, " not in line
        ]
        assert messages == []
        assert process.returncode == 0
    assert sorted(limner.list_published_labels()) == [["blue"]] * 90 + [["red"]] * 90


@pytest.mark.slow
def test_retry_processes_only_failures(limner, iiif_server, analyzed_counts):
    late_url = f"{iiif_server.url}/late"
    iiif_server.queued_responses["/image/book-1"] = [FakeResponse(404)] * 3
    job = limner.enrich_sources(iiif_server.add_book(), late_url)
    iiif_server.add_book("late", ["blue"])
    iiif_server.requests.clear()

    assert get_nonzero_counts(limner.run_json_command("retry", job.id)) == {"done": 2}
    assert sorted(request.path.split("/full")[0] for request in iiif_server.requests) == [
        "/image/book-1",
        "/image/late-0",
        "/late",
    ]
    assert limner.list_published_labels() == [["red"], ["green"], ["blue"], ["blue"]]


@pytest.mark.slow
def test_retry_does_not_open_path_named_by_collection(limner, iiif_server, scans):
    collection = {"type": "Collection", "items": [{"id": str(scans), "type": "Manifest"}]}
    (limner.directory / "c.json").write_text(json.dumps(collection))

    job = limner.enrich_sources(limner.directory / "c.json", iiif_server.add_book())

    assert get_nonzero_counts(limner.run_json_command("retry", job.id)) == {}


@pytest.mark.slow
def test_cancel_ends_command_but_keeps_finished_work(limner, iiif_server):
    limner.update_settings(plugins__colour__delay=0.05)
    process = limner.start_command(
        "enrich", iiif_server.add_book(colours=["red"] * 200), "--plugins", "colour"
    )
    wait_until(lambda: iiif_server.image_requests and count_results(limner))
    (job,) = limner.run_json_command("status")["items"]

    assert job["seconds_left"] > 0
    assert limner.run_json_command("cancel", job["id"])["state"] == "cancelled"
    assert "cancelled" in process.communicate(timeout=30)[0]
    assert process.returncode == 1
    assert 0 < len(limner.list_pictures()) < 200


def test_out_of_memory_error_halves_batch_size_permanently(limner, iiif_server, analyzed_counts):
    # A marker gives the plugin a new instance, whose batch size is not yet limited.
    limner.update_settings(
        plugins__crashing__fault="memory",
        plugins__crashing__max_batch_size=4,
        plugins__crashing__marker=limner.directory / "pid",
    )
    for index in range(100):
        create_image("red", (8, 8)).save(limner.directory / f"{index}.png")

    job = limner.enrich_sources(limner.directory, plugins="crashing")
    assert get_nonzero_counts(job) == {"done": 100}
    assert analyzed_counts == {"oversized-8": 1, "crashing": 100}


@pytest.mark.slow
def test_image_disallowed_by_robots_is_skipped_with_reason(limner, iiif_server):
    iiif_server.add_file("/robots.txt", b"User-agent: *\nDisallow: /image/book-1")
    job = limner.enrich_sources(iiif_server.add_book())

    assert get_nonzero_counts(job) == {"done": 2, "skipped": 1}
    assert len(iiif_server.image_requests) == 2
    assert "robots.txt" in job.problems[0].cause
    limner.update_settings(own_hosts=iiif_server.host)
    job = limner.enrich_sources(iiif_server.add_book())
    assert get_nonzero_counts(job) == {"done": 1, "unchanged": 2}


@pytest.mark.slow
def test_cancelled_command_exits_while_model_is_computing(limner, scans):
    limner.update_settings(plugins__colour__endless=True)
    process = limner.start_command("enrich", scans, "--plugins", "colour")
    wait_until((limner.directory / "computing").exists)

    limner.run_command("cancel", limner.run_json_command("status")["items"][0]["id"])

    assert "cancelled" in process.communicate(timeout=30)[0]
    assert process.returncode == 1
