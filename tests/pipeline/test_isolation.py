"""Plugins and decoders that crash or hang, in their child processes."""

import json
import os
import signal
import threading

import psutil
import pytest
import requests
import torch

from limner.child_processes.child_process import AnalysisCancelledError
from limner.pipeline.processes import decoder_pool
from limner.pipeline.processes.decode_messages import DecodeItem, DecodeRequest
from limner.pipeline.processes.supervisor import ProcessSupervisor
from tests.support.iiif_server import create_image
from tests.support.limner import STAFF_HEADERS, get_nonzero_counts, wait_until

pytestmark = pytest.mark.slow


def create_scans(directory, count, green_indexes=()):
    directory.mkdir(exist_ok=True)
    for index in range(count):
        colour = "lime" if index in green_indexes else "red"
        create_image(colour, (40 + index, 30)).save(directory / f"{index:02}.png")
    return directory


def is_running(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_segfault_fails_only_that_picture_on_every_run(limner, tmp_path):
    scans = create_scans(tmp_path / "scans", 61, [30])

    for expected_counts in ({"done": 60, "failed": 1}, {"unchanged": 60, "failed": 1}):
        result = limner.run_subprocess(
            "enrich", scans, "--plugins", "colour,crashing,describe", "--json", status=1
        )
        job = json.loads(result.stdout)
        assert get_nonzero_counts(job) == expected_counts
        assert [(problem["canvas"], problem["cause"]) for problem in job["problems"]] == [
            ("30.png", "Plugin crashing failed: its process crashed (Segmentation fault).")
        ]
    picture = limner.list_pictures()[30]
    assert {tag.plugin for tag in picture.tags} == {"colour"}
    assert [text.value for text in picture.texts] == ["A green picture"]


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("hang", "its process was stopped after 1 s (the setting analysis_timeout)."),
        ("kill", "its process was killed, probably because the machine ran out of memory."),
        ("exit", "its process exited with status 3."),
        ("memory", "it ran out of memory: OutOfMemoryError: CUDA out of memory"),
    ],
)
def test_plugin_fault_is_reported_with_its_cause(limner, tmp_path, analyzed_counts, fault, cause):
    limner.update_settings(
        analysis_timeout=1, plugins__crashing__fault=fault, plugins__crashing__batch_size=1
    )

    job = limner.enrich_sources(create_scans(tmp_path / "scans", 3, [1]), plugins="colour,crashing")

    assert get_nonzero_counts(job) == {"done": 2, "failed": 1}
    assert [problem.cause for problem in job.problems] == [f"Plugin crashing failed: {cause}"]
    # Finished calls are not repeated after a restart.
    assert analyzed_counts == {"colour": 3, "crashing": 3}


def test_batch_that_is_killed_for_its_size_is_halved(limner, tmp_path, analyzed_counts):
    limner.update_settings(plugins__crashing__fault="kill", plugins__crashing__max_batch_size=4)

    job = limner.enrich_sources(create_scans(tmp_path / "scans", 40), plugins="crashing")

    assert get_nonzero_counts(job) == {"done": 40}
    assert analyzed_counts.keys() == {"oversized-8", "crashing"}
    assert analyzed_counts["crashing"] == 40
    # Only the two batches that were sent before the first crash.
    assert analyzed_counts["oversized-8"] <= 2


def test_crash_while_loading_fails_only_that_plugin(limner, scans):
    limner.update_settings(plugins__crashing__on_load=True)

    job = limner.enrich_sources(scans, plugins="crashing,colour")

    assert {problem.cause for problem in job.problems} == {
        "Plugin crashing cannot load: its process crashed (Segmentation fault)."
    }
    assert limner.list_published_labels() == [["red"], ["green"], ["blue"]]


def test_cancel_frees_server_from_hung_plugin(limner, iiif_server):
    marker = limner.directory / "pid"
    limner.update_settings(
        private_hosts=iiif_server.host,
        plugins__crashing__fault="hang",
        plugins__crashing__marker=marker,
    )
    with limner.run_server() as server, requests.Session() as session:
        session.headers.update(STAFF_HEADERS)

        def submit_job(source, plugin):
            body = {"sources": [source], "plugins": [plugin]}
            job = session.post(f"{server.url}/api/v1/jobs", json=body).json()
            return f"{server.url}/api/v1/jobs/{job['id']}"

        hung_url = submit_job(iiif_server.add_book("hung", ["lime"]), "crashing")
        process = psutil.Process(int(wait_until(lambda: marker.exists() and marker.read_text())))
        waiting_url = submit_job(iiif_server.add_book("waiting"), "colour")
        wait_until(lambda: len(iiif_server.image_requests) == 4)
        assert session.post(f"{hung_url}/cancel").json()["state"] == "cancelled"

        wait_until(lambda: session.get(waiting_url).json()["state"] == "done")
        assert get_nonzero_counts(session.get(waiting_url).json()) == {"done": 3}
        assert not is_running(process)


@pytest.mark.parametrize("signal_number", [signal.SIGKILL, signal.SIGINT], ids=["kill", "ctrl-c"])
def test_children_end_with_command_even_if_hung(limner, scans, signal_number):
    marker = limner.directory / "pid"
    limner.update_settings(plugins__crashing__fault="hang", plugins__crashing__marker=marker)
    command = limner.start_command("enrich", scans, "--plugins", "crashing")
    wait_until(marker.exists)
    children = psutil.Process(command.pid).children(recursive=True)

    command.send_signal(signal_number)

    assert "Traceback" not in command.communicate(timeout=30)[1]
    assert len(children) >= 2
    wait_until(lambda: not any(map(is_running, children)), 10)


def test_stalled_image_fails_alone(limner, tmp_path, monkeypatch):
    scans = create_scans(tmp_path / "scans", 5)
    decode_images = decoder_pool.DecoderPool.decode_images

    def replace_file_and_decode(*arguments):
        # Opening a pipe without a writer blocks, like a file on a stalled network share.
        (scans / "02.png").unlink()
        os.mkfifo(scans / "02.png")
        return decode_images(*arguments)

    monkeypatch.setattr(decoder_pool.DecoderPool, "decode_images", replace_file_and_decode)
    limner.update_settings(analysis_timeout=1)
    job = limner.enrich_sources(scans)

    assert get_nonzero_counts(job) == {"done": 4, "failed": 1}
    assert job.problems[0].cause == (
        f"Cannot read {scans / '02.png'}: its decoder process was stopped after 1 s "
        "(the setting analysis_timeout)."
    )


def test_children_killed_while_idle_are_replaced(limner, tmp_path):
    limner.enrich_sources(create_scans(tmp_path / "first", 1))
    children = [
        child
        for child in psutil.Process().children()
        if is_running(child) and "limner.pipeline.processes." in " ".join(child.cmdline())
    ]
    for child in children:
        child.kill()

    assert len(children) >= 2
    job = limner.enrich_sources(create_scans(tmp_path / "second", 2))
    assert get_nonzero_counts(job) == {"done": 2}


def test_plugin_whose_fingerprint_changed_stores_nothing(limner, scans):
    limner.update_settings(plugins__crashing__process_recipe=True)

    job = limner.enrich_sources(scans, plugins="crashing")

    assert job.state == "failed"
    assert "Plugin crashing cannot load: its fingerprint differs" in job.problems[0].cause
    assert limner.list_pictures() == []


def test_decoding_after_shutdown_is_cancelled():
    processes = ProcessSupervisor("cpu")
    processes.close()
    request = DecodeRequest([DecodeItem(0, "name", None, None, False, None, (), ())], 0, 0, ".")

    with pytest.raises(AnalysisCancelledError):
        processes.decoders.decode_images(request, 1, threading.Event())


def test_unchanged_job_starts_no_process(limner, scans, monkeypatch):
    limner.enrich_sources(scans)
    monkeypatch.setattr("limner.pipeline.worker.ProcessSupervisor", ProcessSupervisor)
    commands = []
    monkeypatch.setattr("subprocess.Popen", lambda **options: commands.append(options["args"]))

    assert get_nonzero_counts(limner.enrich_sources(scans)) == {"unchanged": 3}
    assert commands == []


def test_images_larger_than_their_cell_reach_plugin(limner, tmp_path):
    create_image("red", (3000, 100)).save(tmp_path / "strip.png")
    create_image("red", (400, 300)).save(tmp_path / "view.png")

    limner.enrich_sources(tmp_path, plugins="large,colour")

    assert limner.list_published_labels() == [["size-9000x300", "red"], ["size-400x300", "red"]]


def test_job_uses_every_device(limner, tmp_path):
    limner.update_settings(device="cpu")

    job = limner.enrich_sources(create_scans(tmp_path / "scans", 100), plugins="device-name")

    assert get_nonzero_counts(job) == {"done": 100}
    assert {label for (label,) in limner.list_published_labels()} == {"cpu", "cpu-1"}


@pytest.mark.gpu
@pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
def test_gpu_assertion_fails_only_that_picture(limner, tmp_path):
    limner.update_settings(device="cuda", plugins__crashing__fault="device-assertion")

    job = limner.enrich_sources(
        create_scans(tmp_path / "scans", 12, [3]), plugins="crashing,colour"
    )

    assert get_nonzero_counts(job) == {"done": 11, "failed": 1}
    assert job.problems[0].canvas == "03.png"
