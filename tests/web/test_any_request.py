"""Fuzzes the API with requests that Schemathesis generates from the OpenAPI document.

Each run uses a new seed, printed on failure. Set FUZZ_SEED to repeat a run, and EXAMPLES to change
the number of requests per route.
"""

import os
import random

import pytest
import schemathesis
from hypothesis import HealthCheck, given, seed, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode

from tests.support.limner import STAFF_HEADERS

pytestmark = pytest.mark.both_databases


@pytest.mark.models
def test_generated_request_never_causes_server_error(populated_app):
    fuzz_seed = int(os.environ.get("FUZZ_SEED") or random.SystemRandom().getrandbits(32))
    print(f"FUZZ_SEED={fuzz_seed}")
    schema = schemathesis.openapi.from_wsgi("/openapi.json", populated_app.client.application)
    # An estimate would fetch the generated source URLs.
    operations = [
        result.ok() for result in schema.exclude(path="/api/v1/jobs/estimate").get_all_operations()
    ]
    existing_ids = [
        populated_app.job,
        populated_app.review,
        *populated_app.manifests.values(),
        *populated_app.regions["open"][:2],
        "figures",
        "colour",
        "colour:other",
    ]

    # GET routes run first, while the data is intact.
    for operation in sorted(operations, key=lambda operation: operation.method != "get"):

        @seed(fuzz_seed)
        @settings(
            max_examples=int(os.environ.get("EXAMPLES", 5)),
            derandomize=False,
            suppress_health_check=list(HealthCheck),
        )
        @given(
            st.one_of(operation.as_strategy(generation_mode=mode) for mode in GenerationMode),
            st.data(),
        )
        def send_request(case, data):
            # A generated id only ever reaches the 404 branch.
            for name, value in (case.path_parameters or {}).items():
                case.path_parameters[name] = data.draw(st.sampled_from([*existing_ids, value]))
            assert case.call(headers=STAFF_HEADERS).status_code < 500 or case.path == "/readyz"

        send_request()
    assert len(operations) > 70
