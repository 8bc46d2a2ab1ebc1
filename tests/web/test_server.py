"""`limner serve` as a real process, under gunicorn."""

import os
import pty
import re
import signal
import socket
from contextlib import ExitStack
from urllib.parse import urlsplit

import psutil
import pytest
import requests

from tests.support.limner import (
    API_TOKEN,
    STAFF_HEADERS,
    get_nonzero_counts,
    kill_process_tree,
    wait_until,
)

pytestmark = pytest.mark.services


def submit_job(server, source, plugins=("colour",), **options):
    body = {"sources": [source], "plugins": plugins, **options}
    response = requests.post(f"{server.url}/api/v1/jobs", json=body, headers=STAFF_HEADERS)
    return response.headers["Location"]


def fetch_job(location):
    return requests.get(location, headers=STAFF_HEADERS).json()


def wait_for_job(location):
    return wait_until(lambda: (job := fetch_job(location))["finished"] and job, 120)


def test_server_runs_submitted_job_in_separate_process(limner, iiif_server, other_iiif_server):
    limner.update_settings(private_hosts=iiif_server.host)
    with limner.run_server() as server:
        job = wait_for_job(submit_job(server, iiif_server.add_book(), public=True))
        rejected_job = wait_for_job(submit_job(server, other_iiif_server.add_book()))
        (manifest,) = requests.get(f"{server.url}/api/v1/manifests").json()["items"]
        page = requests.get(manifest["enriched"]).json()["items"][0]["annotations"][0]["id"]

        assert (job["state"], get_nonzero_counts(job)) == ("done", {"done": 3})
        assert requests.get(page).json()["items"][0]["body"]["value"] == "red"
        assert (rejected_job["state"], other_iiif_server.requests) == ("failed", [])
        assert "not a public address" in rejected_job["problems"][0]["cause"]
        assert not re.search(f"{API_TOKEN}|sign-in|Traceback", server.log.read_text())
        commands_with_torch = [
            process.cmdline()[-1]
            for process in psutil.Process(server.pid).children(recursive=True)
            if any("libtorch" in mapping.path for mapping in process.memory_maps())
        ]
        assert commands_with_torch == ["limner.pipeline.processes.plugin_host"]


def test_small_job_does_not_wait_for_large_job(limner, iiif_server, other_iiif_server):
    limner.update_settings(private_hosts="127.0.0.1", host_rate=f"1000,{iiif_server.host}=2")
    with limner.run_server() as server:
        large_job_location = submit_job(server, iiif_server.add_book(colours=["red"] * 200))

        assert get_nonzero_counts(
            wait_for_job(submit_job(server, other_iiif_server.add_book()))
        ) == {"done": 3}
        assert fetch_job(large_job_location)["state"] == "running"


@pytest.mark.parametrize("stop_method", ["terminate", "kill"])
def test_job_resumes_after_all_server_processes_exit(limner, iiif_server, stop_method):
    limner.update_settings(private_hosts=iiif_server.host, plugins__colour__delay=0.03)
    with limner.run_server() as server:
        location = submit_job(server, iiif_server.add_book(colours=["red"] * 200))
        wait_until(lambda: fetch_job(location)["counts"]["done"])
        children = psutil.Process(server.pid).children()
        getattr(server, stop_method)()
        wait_until(
            lambda: all(not child.is_running() or child.status() == "zombie" for child in children)
        )
    limner.update_settings(plugins__colour__delay=0)
    with limner.run_server() as restarted_server:
        counts = get_nonzero_counts(
            wait_for_job(location.replace(server.url, restarted_server.url))
        )

    assert counts == {"done": 200}


def test_server_answers_while_requests_are_half_sent(limner):
    with limner.run_server() as server, ExitStack() as stack:
        address = urlsplit(server.url)
        for _ in range(40):
            client = stack.enter_context(socket.create_connection((address.hostname, address.port)))
            client.sendall(b"GET /healthz HTTP/1.1\r\nHost: ")

        assert requests.get(f"{server.url}/readyz", timeout=20).ok


# ONNX Runtime aborts the process if the interpreter is finalized while a thread runs a model. The
# exit handler stands for a library that frees what such a thread is using.
ENDLESS_WARM_UP = """
import atexit, os, sys

if "serve" in sys.orig_argv:
    import limner.web.app

    def run_native_code(_application, warmed_up):
        import numpy, onnxruntime.datasets

        session = onnxruntime.InferenceSession(onnxruntime.datasets.get_example("sigmoid.onnx"))
        atexit.register(os.abort)
        warmed_up.set()
        while True:
            session.run(None, {"x": numpy.ones((3, 4, 5), "float32")})

    limner.web.app._warm_up_search = run_native_code
"""


@pytest.mark.parametrize("signal_number", [signal.SIGTERM, signal.SIGINT])
def test_worker_exits_cleanly_while_thread_runs_native_code(limner, signal_number):
    (limner.directory / "sitecustomize.py").write_text(ENDLESS_WARM_UP)
    limner.environment["PYTHONPATH"] = str(limner.directory)
    with limner.run_server("serve", "--workers", 1) as server:
        server.send_signal(signal_number)

        assert server.wait(60) == 0
        assert not re.search("SIG|terminate called|ERROR", server.log.read_text())


def test_serve_reports_busy_port_as_usage_error(limner, iiif_server):
    port = iiif_server.host.partition(":")[2]

    assert "Choose another" in limner.run_command("serve", "--port", port, status=2).stderr


def test_serve_prints_credentials_on_terminal(limner):
    limner.update_settings(api_token="")
    master_descriptor, slave_descriptor = pty.openpty()
    server = limner.start_command("serve", "--port", 0, stderr=slave_descriptor)
    output = ""
    try:
        while not (link := re.search(r"(http\S+)/sign-in\S+(?=\s)", output)):
            output += os.read(master_descriptor, 1000).decode()
        token = re.search(r"only this once: (\S+)", output)[1]

        assert requests.get(link[0], allow_redirects=False).cookies
        assert requests.get(
            f"{link[1]}/api/v1/jobs", headers={"Authorization": f"Bearer {token}"}
        ).ok
    finally:
        kill_process_tree(server)
