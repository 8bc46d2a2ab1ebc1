"""The command as a real process: its exit status and its imports."""

import subprocess
import sys

import pytest

pytestmark = pytest.mark.slow


def test_failed_canvas_gives_status_1_with_its_cause(limner, iiif_server):
    result = limner.run_subprocess("enrich", iiif_server.add_book(), "--plugins", "moody", status=1)

    assert "1 done, 2 failed" in result.stdout
    assert "Plugin moody failed: too blue" in result.stderr


def test_usage_error_gives_status_2_with_its_next_step(limner):
    limner.open_application()

    result = limner.run_subprocess("status", "no-such-job", status=2)

    assert "`limner status` lists the jobs." in result.stderr
    assert result.stdout == ""


def test_unwritable_output_gives_status_1_with_its_path(limner):
    limner.open_application()
    (limner.directory / "file").touch()

    result = limner.run_subprocess("export", "--out", "file/out.jsonl", status=1)

    assert "Cannot read or write" in result.stderr


def test_failed_model_download_gives_status_2_with_its_cause(limner, iiif_server, scans):
    limner.environment |= {"HF_ENDPOINT": iiif_server.url, "HF_HOME": str(limner.directory / "hub")}

    message = limner.run_subprocess("enrich", scans, status=2).stderr

    assert "cannot download config.json of the model google/siglip2" in message
    assert "set `model` to a directory" in message


@pytest.mark.parametrize(
    ("module", "heavy_dependency"),
    [
        ("limner.cli", "sqlalchemy"),
        ("limner.cli", "numpy"),
        ("limner.web.app", "torch"),
        ("limner.sdk", "torch"),
    ],
)
def test_import_does_not_load_heavy_dependency(module, heavy_dependency):
    code = f"import sys, {module}; sys.exit({heavy_dependency!r} in sys.modules)"

    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
