"""Keeps the child processes between in-process jobs, since importing torch takes seconds."""

import os
import sys
from functools import cache

import pytest

from limner.pipeline import worker
from limner.pipeline.processes.supervisor import ProcessSupervisor


class _SharedSupervisor(ProcessSupervisor):
    def close(self):
        """Keep the processes. They exit with the test process."""


@cache
def _get_default_supervisor():
    return _SharedSupervisor("auto")


def _read_inherited_state():
    """Return what a child process takes from its parent when it starts, and a test may change."""
    ignored_prefixes = ("LIMNER_", "PYTEST_", "KMP_", "TORCHINDUCTOR_")
    names = sorted(name for name in os.environ if not name.startswith(ignored_prefixes))
    return [(name, os.environ[name]) for name in names], list(sys.path)


@pytest.fixture(autouse=True)
def shared_processes(monkeypatch):
    initial_state = _read_inherited_state()

    def get_supervisor(device):
        if device == "auto" and _read_inherited_state() == initial_state:
            return _get_default_supervisor()
        return ProcessSupervisor(device)

    monkeypatch.setattr(worker, "ProcessSupervisor", get_supervisor)
