"""Fixtures for the tests of the built-in plugins."""

import pytest

from tests.support.photographs import copy_photographs


@pytest.fixture(scope="session")
def samples(tmp_path_factory):
    return copy_photographs(tmp_path_factory.mktemp("samples"))
