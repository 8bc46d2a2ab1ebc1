"""Caption generation with the local model and with an endpoint."""

import pytest

from limner.errors import UsageError
from tests.support.chat import build_completion
from tests.support.limner import get_nonzero_counts

COLOURS = ["red", "yellow", "lime", "blue"]

# The `caption` plugin loads the pretrained sentence encoder, even with an endpoint.
pytestmark = pytest.mark.models


def list_captions(limner):
    return [[text.value for text in picture.texts] for picture in limner.list_pictures()]


def test_local_model_writes_complete_neutral_unpublished_captions(limner, samples):
    paths = [*samples.glob("chelsea.*"), *samples.glob("astronaut.*")]
    limner.enrich_sources(*paths, plugins="caption")
    (cat_caption,), (astronaut_caption,) = list_captions(limner)

    assert "cat" in cat_caption
    assert "person" in astronaut_caption
    assert "woman" not in astronaut_caption
    assert cat_caption.endswith(".")
    assert astronaut_caption.endswith(".")
    assert not any(text.published for picture in limner.list_pictures() for text in picture.texts)


def test_endpoint_receives_chat_completion_request(limner, iiif_server, chat_server):
    chat_server.configure(prompt="What is this?")
    job = limner.enrich_sources(iiif_server.add_book(colours=["red"]), plugins="caption")
    (request,) = chat_server.requests

    assert request["path"] == "/v1/chat/completions"
    assert request["model"] == "describer"
    assert (request["max_tokens"], request["temperature"]) == (400, 0)
    assert request["messages"][0]["content"][1] == {"type": "text", "text": "What is this?"}
    assert list_captions(limner) == [["A person stands by a red barn. Two horses graze near them."]]
    assert "sent to 127.0.0.1" in job.problems[0].cause


def test_api_key_overrides_netrc_without_being_stored(
    limner, iiif_server, chat_server, monkeypatch
):
    (limner.directory / "netrc").write_text("default login another password another")
    monkeypatch.setenv("NETRC", str(limner.directory / "netrc"))
    chat_server.configure(api_key="a-secret")
    limner.enrich_sources(iiif_server.add_book(colours=["red"]), plugins="caption")
    (request,) = chat_server.requests
    database_paths = list(limner.directory.glob("data/limner.db*"))

    assert request["Authorization"] == "Bearer a-secret"
    assert database_paths
    assert not any(b"a-secret" in path.read_bytes() for path in database_paths)


def test_new_word_list_reuses_raw_captions(limner, iiif_server, chat_server):
    book = iiif_server.add_book(colours=["red"])
    limner.enrich_sources(book, plugins="caption")
    word_list_path = limner.directory / "words.yaml"
    word_list_path.write_text("replace: {shed: [barn]}")
    limner.update_settings(plugins__caption__neutral_words=word_list_path)
    chat_server.configure(concurrency=2)
    limner.enrich_sources(book, plugins="caption")

    assert len(chat_server.requests) == 1
    assert "woman stands by a red shed" in list_captions(limner)[0][0]


def test_new_prompt_regenerates_captions(limner, iiif_server, chat_server):
    book = iiif_server.add_book(colours=["red"])
    limner.enrich_sources(book, plugins="caption")
    chat_server.configure(prompt="And now?")
    limner.enrich_sources(book, plugins="caption")

    assert len(chat_server.requests) == 2


def test_unusable_responses_are_reported_instead_of_stored(limner, iiif_server, chat_server):
    chat_server.queued_responses += [
        build_completion(None, refusal="No."),
        build_completion("A barn. Next to it is a", "length"),
        build_completion("A barn and a barn " * 9),
        (400, {"error": {"code": "content_policy_violation"}}),
    ]
    book = iiif_server.add_book(colours=COLOURS)
    job = limner.enrich_sources(book, plugins="caption,colour")

    assert list_captions(limner) == [[]] * 4
    assert sorted(problem.cause for problem in job.problems)[1:] == [
        "No caption: it was cut off. Raise max_tokens. Pictures: 1.",
        "No caption: the model refused. Pictures: 2.",
        "No caption: the model repeated itself. Pictures: 1.",
    ]
    assert get_nonzero_counts(limner.enrich_sources(book, plugins="caption")) == {"unchanged": 4}


def test_endpoint_retries_after_429(limner, iiif_server, chat_server):
    chat_server.queued_responses.append((429, {}))
    job = limner.enrich_sources(iiif_server.add_book(colours=["red"]), plugins="caption")

    assert get_nonzero_counts(job) == {"done": 1}
    assert len(chat_server.requests) == 2


def test_endpoint_obeys_requests_per_minute(limner, iiif_server, chat_server):
    chat_server.configure(requests_per_minute=600)
    job = limner.enrich_sources(iiif_server.add_book(colours=[*COLOURS, "red"]), plugins="caption")

    assert get_nonzero_counts(job) == {"done": 5}
    assert chat_server.requests[-1]["time"] - chat_server.requests[0]["time"] > 0.3


def test_endpoint_switches_parameters_for_reasoning_model(limner, iiif_server, chat_server):
    chat_server.queued_responses.append((400, {"error": {"param": "max_tokens"}}))
    job = limner.enrich_sources(iiif_server.add_book(colours=COLOURS), plugins="caption")
    option_names = {"max_tokens", "max_completion_tokens", "temperature"}

    assert get_nonzero_counts(job) == {"done": 4}
    assert chat_server.requests[-1].keys() & option_names == {"max_completion_tokens"}


def test_dropped_request_is_charged_without_retry(limner, iiif_server, chat_server):
    chat_server.queued_responses.append((None, None))
    chat_server.configure(input_price=1000, output_price=0)
    job = limner.enrich_sources(iiif_server.add_book(colours=["red"]), plugins="caption")

    assert get_nonzero_counts(job) == {"failed": 1}
    assert len(chat_server.requests) == 1
    assert job.usage["caption-writer"].cost == pytest.approx(1.514)


def test_wrong_api_key_opens_circuit_breaker(limner, iiif_server, chat_server):
    chat_server.queued_responses += [(401, {"error": {"message": "Wrong key a-secret"}})] * 20
    chat_server.configure(concurrency=1)
    job = limner.enrich_sources(iiif_server.add_book(colours=COLOURS * 5), plugins="caption")

    assert get_nonzero_counts(job) == {"failed": 20}
    assert len(chat_server.requests) == 3
    assert "Check the api_key" in job.problems[-1].cause
    assert "a-secret" not in job.model_dump_json()


def test_dry_run_estimates_cost(limner, iiif_server, chat_server):
    chat_server.configure(input_price=1000, output_price=1000)
    book = iiif_server.add_book(colours=COLOURS * 2)
    result = limner.run_command("enrich", book, "--plugins", "caption", "--dry-run")

    assert "costing 15.31" in result.stdout


@pytest.mark.both_databases
def test_spending_cap_limits_each_job(limner, iiif_server, chat_server):
    chat_server.configure(input_price=1000, output_price=1000, spending_cap=5, concurrency=1)
    book = iiif_server.add_book(colours=COLOURS * 2)
    job = limner.enrich_sources(book, plugins="caption")
    usage = job.usage["caption-writer"]

    assert get_nonzero_counts(job) == {"done": 4, "failed": 4}
    assert usage.requests == len(chat_server.requests)
    assert (usage.input_tokens, usage.output_tokens) == (4000, 80)
    assert usage.cost == pytest.approx(4.08)
    assert "spending cap" in job.problems[-1].cause
    second_job = limner.enrich_sources(book, plugins="caption")
    assert get_nonzero_counts(second_job) == {"done": 4, "unchanged": 4}


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"spending_cap": 1}, "needs input_price"), ({"endpoint": "http://a:b@127.0.0.1"}, "api_key")],
)
def test_invalid_settings_are_rejected(limner, scans, chat_server, settings, message):
    chat_server.configure(**settings)

    with pytest.raises(UsageError, match=message):
        limner.enrich_sources(scans, plugins="caption")
