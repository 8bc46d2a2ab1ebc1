"""No dependency reports usage or writes a device id."""

import subprocess
import sys

import pytest


def run_python(code, home_directory):
    environment = {"HOME": str(home_directory), "PYTHONDONTWRITEBYTECODE": "1"}
    command = [sys.executable, "-c", code]
    return subprocess.run(command, env=environment, check=True, capture_output=True, text=True)


@pytest.mark.slow
def test_onnx_runtime_writes_no_device_id(tmp_path):
    run_python("import limner_plugins.embedding.graph", tmp_path)

    assert [path for path in tmp_path.rglob("*") if path.is_file()] == []


@pytest.mark.slow
def test_openvino_peer_writes_no_client_id(tmp_path):
    run_python("from benchmarks.peers import import_openvino; import_openvino()", tmp_path)

    assert list(tmp_path.iterdir()) == []


def test_hub_client_has_telemetry_disabled(tmp_path):
    code = "import limner; from huggingface_hub import constants as c; "
    code += "print(c.HF_HUB_DISABLE_TELEMETRY)"

    assert run_python(code, tmp_path).stdout.strip() == "True"
