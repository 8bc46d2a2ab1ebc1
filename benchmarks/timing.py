"""Measures the wall-clock time, CPU time and peak memory of a command, including its start-up."""

import os
import subprocess
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass

import psutil

_POLL_INTERVAL_SECONDS = 0.02
# Reading the proportional set size takes milliseconds for each process.
_MEMORY_INTERVAL_SECONDS = 0.5
_PRINTED_OUTPUT_LENGTH = 3000


@dataclass(frozen=True)
class Timing:
    """The cost of a command."""

    seconds: float
    peak_gigabytes: float
    """Of all its processes, with shared pages counted once."""
    main_cpu_seconds: float
    """Of its main process, without the children."""


def time_command(command, **variables):
    """Run `command` and return its `Timing`. Exit with the command's output if it fails.

    `variables` are added to the environment. Inherited `LIMNER_` variables are removed.
    """
    environment = {key: value for key, value in os.environ.items() if not key.startswith("LIMNER_")}
    environment |= {key: str(value) for key, value in variables.items()}
    with tempfile.TemporaryFile("w+") as output:
        peak_bytes = cpu_seconds = 0
        start_time = memory_time = time.perf_counter()
        process = psutil.Popen(
            list(map(str, command)), env=environment, stdout=output, stderr=subprocess.STDOUT
        )
        while process.poll() is None:
            with suppress(psutil.Error):
                cpu_seconds = sum(process.cpu_times()[:2])
                peak_bytes = max(peak_bytes, process.memory_info().rss)
                if time.perf_counter() > memory_time + _MEMORY_INTERVAL_SECONDS:
                    peak_bytes = max(peak_bytes, _measure_tree_bytes(process))
                    memory_time = time.perf_counter()
            time.sleep(_POLL_INTERVAL_SECONDS)
        seconds = time.perf_counter() - start_time
        if process.returncode:
            output.seek(0)
            raise SystemExit(f"{command} failed:\n{output.read()[-_PRINTED_OUTPUT_LENGTH:]}")
    return Timing(seconds, peak_bytes / 1e9, cpu_seconds)


def _measure_tree_bytes(process):
    usages = [member.memory_full_info() for member in (process, *process.children(recursive=True))]
    return sum(getattr(usage, "pss", usage.rss) for usage in usages)
