import json
import time
from concurrent.futures import ThreadPoolExecutor

from limner.http.rate_limiter import HostRateState, RateLimiter

EPSILON_SECONDS = 1e-9


def test_rate_limiter_applies_across_threads(create_client, iiif_server):
    client = create_client(iiif_server.host, rate=20)
    url = iiif_server.add_file("/a", b"a")
    start_time = time.monotonic()
    with ThreadPoolExecutor(11) as executor:
        list(executor.map(client.download_url, [url] * 11))

    assert len(iiif_server.requests) == 11
    assert iiif_server.requests[-1].time - start_time >= 0.48


def test_rate_limiter_shares_state_between_http_and_https():
    rate_limiter = RateLimiter(lambda host: 1)

    assert rate_limiter.acquire_slot("a.test:443") == 0
    assert rate_limiter.acquire_slot("a.test:80") > 0
    assert rate_limiter.acquire_slot("a.test:8080") == 0


def test_rate_converges_to_undocumented_server_limit():
    server_rate = 10
    duration_seconds = 600
    state = HostRateState()
    now = 0.0
    accepted_times = []
    throttled_count = 0
    while now < duration_seconds:
        if wait_seconds := state.acquire_slot(now, max_rate=50):
            now += wait_seconds + EPSILON_SECONDS
        elif sum(now - sent_at < 1 for sent_at in accepted_times[-server_rate:]) < server_rate:
            accepted_times.append(now)
        else:
            throttled_count += 1
            state.reduce_rate(now, max_rate=50, retry_after_seconds=1)

    assert len(accepted_times) > 0.85 * server_rate * duration_seconds
    assert throttled_count < 0.005 * len(accepted_times)


def test_throttling_burst_reduces_rate_once():
    throttled_once = HostRateState()
    throttled_once.reduce_rate(0, max_rate=10, retry_after_seconds=1)
    throttled_repeatedly = HostRateState()
    for _ in range(5):
        throttled_repeatedly.reduce_rate(0, max_rate=10, retry_after_seconds=1)

    assert throttled_once == throttled_repeatedly
    assert throttled_once.acquire_slot(0, max_rate=10) == 1
    assert 5 < throttled_once.compute_rate(1, max_rate=10) < 10


def test_rate_recovers_after_throttling_stops():
    state = HostRateState()
    now = 0.0
    state.reduce_rate(now, max_rate=4, retry_after_seconds=1)
    while now < 120:
        now += state.acquire_slot(now, max_rate=4) + EPSILON_SECONDS

    assert state.compute_rate(now, max_rate=4) == 4


def test_rate_state_keeps_its_stored_json_keys():
    stored = {
        "safe_rate": 2.5,
        "next_turn": 10.0,
        "paused_until": 9.0,
        "since_refusal": 3,
        "last_turns": [9.5],
    }
    state = HostRateState.from_json(json.dumps(stored))

    assert state == HostRateState(2.5, 10.0, 9.0, 3, [9.5])
    assert json.loads(state.to_json()) == stored
