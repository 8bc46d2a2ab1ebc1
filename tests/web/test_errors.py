"""The API and the pages each word an error's next step in their own terms."""

import re
from pathlib import Path
from typing import get_args

import pytest

from limner import web
from limner.errors import NextAction
from limner.web.errors import API_ADVICE, PAGE_ADVICE
from tests.support.limner import STAFF_HEADERS


@pytest.mark.parametrize("advice", [API_ADVICE, PAGE_ADVICE], ids=["api", "page"])
def test_advice_covers_every_next_action(advice):
    assert advice.keys() == set(get_args(NextAction))


def test_api_error_advises_route(limner):
    response = limner.create_client().get("/api/v1/jobs/unknown", headers=STAFF_HEADERS)

    assert response.status_code == 404
    assert response.json["detail"].endswith(API_ADVICE["list_jobs"])


def test_page_error_advises_page(limner):
    headers = STAFF_HEADERS | {"Accept": "text/html"}
    response = limner.create_client().get("/jobs/unknown", headers=headers)

    assert response.status_code == 404
    assert PAGE_ADVICE["list_jobs"] in response.text


def test_invalid_token_on_page_shows_sign_in_form(limner):
    headers = {"Authorization": "Bearer wrong", "Accept": "text/html"}
    response = limner.create_client().get("/", headers=headers)

    assert response.status_code == 401
    assert "Your token" in response.text


def test_templates_mention_no_command_line_flag():
    templates = list((Path(web.__file__).parent / "templates").rglob("*.html"))

    assert templates
    assert [path.name for path in templates if re.search(r"\s--[a-z]", path.read_text())] == []
