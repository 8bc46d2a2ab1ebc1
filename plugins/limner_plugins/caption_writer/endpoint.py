"""Generates captions through a server that implements OpenAI's Chat Completions API."""

import base64
import io
import threading
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from typing import Any

import requests
from PIL.Image import Image
from pydantic import BaseModel, Field, ValidationError
from requests.adapters import HTTPAdapter
from urllib3 import Retry
from urllib3.exceptions import MaxRetryError

from limner.sdk import Fail, Meter, Skip, Usage
from limner_plugins.caption_writer.settings import WriterSettings
from limner_plugins.caption_writer.validation import REFUSED, TRUNCATED

_CONNECT_TIMEOUT_SECONDS = 10
_READ_TIMEOUT_SECONDS = 180
# A request that timed out may have been billed, so read errors are not retried.
_RETRY_POLICY = Retry(
    4,
    read=False,
    allowed_methods=None,
    status_forcelist=(408, 429, 500, 502, 503, 504, 529),
    backoff_factor=1,
    backoff_jitter=0.5,
    retry_after_max=120,
    raise_on_status=False,
)
_CONTENT_FILTER_CODES = ("content_filter", "content_policy_violation")
# These can be caused by one picture, so they do not count towards the circuit breaker.
_PICTURE_ERROR_STATUSES = (400, 413, 422, 500)
_MAX_CONSECUTIVE_FAILURES = 3
_CIRCUIT_OPEN_SECONDS = 60


class _Message(BaseModel):
    content: str | None = None
    refusal: str | None = None


class _Choice(BaseModel):
    message: _Message
    finish_reason: str | None = None


class _TokenUsage(BaseModel):
    prompt_tokens: int = Field(ge=0)
    completion_tokens: int = Field(ge=0)


class _Completion(BaseModel):
    choices: list[_Choice] = Field(min_length=1)
    usage: _TokenUsage | None = None


class EndpointWriter:
    """A caption client with a rate limit, a spending cap and a circuit breaker."""

    def __init__(self, settings: WriterSettings, estimated_input_tokens: int) -> None:
        self._settings = settings
        self._max_input_tokens = estimated_input_tokens
        base_url = str(settings.endpoint).rstrip("/").removesuffix("/chat/completions")
        self._url = f"{base_url}/chat/completions"
        self._session = requests.Session()
        self._session.mount(self._url, HTTPAdapter(1, settings.concurrency, _RETRY_POLICY))
        # Without this, requests would send a password from ~/.netrc instead of the API key.
        self._session.auth = lambda request: request
        if settings.api_key:
            self._session.headers["Authorization"] = f"Bearer {settings.api_key.get_secret_value()}"
        self._options: dict[str, int] = {"max_tokens": settings.token_limit, "temperature": 0}
        self._rate_limit_lock = threading.Lock()
        self._next_request_time = 0.0
        self._has_sent_request = False
        self._consecutive_failures: list[tuple[float, Fail]] = []

    def __call__(self, images: Sequence[Image], meter: Meter) -> list[str | Skip | Fail]:
        """Return a caption, or the reason for having none, for each image."""
        caption_image = partial(self._caption_image, meter)
        results = []
        if images and not self._has_sent_request:
            # The first request is sent alone. It reveals the cost per image and a wrong API key.
            self._has_sent_request = True
            results.append(caption_image(images[0]))
            images = images[1:]
        with ThreadPoolExecutor(self._settings.concurrency) as pool:
            results.extend(pool.map(caption_image, images))
        return results

    def _caption_image(self, meter: Meter, image: Image) -> str | Skip | Fail:
        """Caption one image, within the spending cap.

        Errors are returned, not raised: Limner would resend the batch, and be billed twice.
        """
        circuit_failure = self._get_open_circuit_failure()
        if circuit_failure is not None:
            return circuit_failure
        settings = self._settings
        reserved_cost = settings.compute_cost(self._max_input_tokens, settings.token_limit)
        if not meter.add(Usage(cost=reserved_cost), settings.spending_cap):
            return Fail(
                f"this job has reached its spending cap of {settings.spending_cap:g}. "
                "Run it again to continue with a new budget."
            )
        result, usage = self._request_caption(image, reserved_cost)
        meter.add(replace(usage, cost=usage.cost - reserved_cost))
        return result

    def _request_caption(
        self, image: Image, reserved_cost: float
    ) -> tuple[str | Skip | Fail, Usage]:
        """Return the result and its usage. Unreported usage is charged at `reserved_cost`."""
        assumed_usage = Usage(requests=1, cost=reserved_cost)
        try:
            response = self._post_image(image)
            if response.status_code != 200:
                return self._handle_error_response(response), Usage()
            completion = _Completion.model_validate_json(response.content)
        except requests.RequestException as error:
            # Only connection errors are retried, so any other error followed a sent request.
            was_sent = not any(isinstance(cause, MaxRetryError) for cause in error.args)
            failure = self._record_failure(f"{self._url} does not respond. Check the endpoint.")
            return failure, assumed_usage if was_sent else Usage()
        except ValidationError:
            cause = f"{self._url} returned no chat completion. Check the endpoint."
            return self._record_failure(cause), assumed_usage

        self._consecutive_failures = []
        caption = _extract_caption(completion.choices[0])
        if completion.usage is None:
            return caption, assumed_usage
        input_tokens = completion.usage.prompt_tokens
        output_tokens = completion.usage.completion_tokens
        self._max_input_tokens = max(self._max_input_tokens, input_tokens)
        cost = self._settings.compute_cost(input_tokens, output_tokens)
        return caption, Usage(1, input_tokens, output_tokens, cost)

    def _post_image(self, image: Image) -> requests.Response:
        """Send the request, and resend it once if the model rejects the sampling options."""
        content = [
            {"type": "image_url", "image_url": {"url": _encode_data_url(image)}},
            {"type": "text", "text": self._settings.prompt},
        ]
        body = {"model": self._settings.model, "messages": [{"role": "user", "content": content}]}
        options = self._options
        response = self._post_json(body | options)
        if response.status_code == 400 and "max_tokens" in options:
            rejected_parameter = _parse_error(response).get("param")
            if rejected_parameter in ("max_tokens", "temperature"):
                # OpenAI's reasoning models accept only this parameter, but Ollama lacks it.
                self._options = {"max_completion_tokens": self._settings.token_limit}
                response = self._post_json(body | self._options)
        return response

    def _post_json(self, body: dict[str, Any]) -> requests.Response:
        self._wait_for_rate_limit()
        timeout = (_CONNECT_TIMEOUT_SECONDS, _READ_TIMEOUT_SECONDS)
        return self._session.post(self._url, json=body, timeout=timeout, allow_redirects=False)

    def _wait_for_rate_limit(self) -> None:
        requests_per_minute = self._settings.requests_per_minute
        if requests_per_minute is None:
            return
        with self._rate_limit_lock:
            request_time = max(self._next_request_time, time.monotonic())
            self._next_request_time = request_time + 60 / requests_per_minute
        time.sleep(max(request_time - time.monotonic(), 0))

    def _handle_error_response(self, response: requests.Response) -> Skip | Fail:
        error = _parse_error(response)
        status = response.status_code
        if error.get("code") in _CONTENT_FILTER_CODES:
            return REFUSED
        if status in (401, 403):
            # The server's message is left out, because it may contain the API key.
            return self._record_failure(f"{self._url} returned {status}. Check the api_key.")
        cause = f"{self._url} returned {status}: {error.get('message') or response.reason!s:.200}"
        if status in _PICTURE_ERROR_STATUSES:
            return Fail(cause)
        return self._record_failure(cause)

    def _record_failure(self, cause: str) -> Fail:
        """Count a server failure towards the circuit breaker, and return it as a finding."""
        failure = Fail(cause)
        self._consecutive_failures.append((time.monotonic(), failure))
        return failure

    def _get_open_circuit_failure(self) -> Fail | None:
        """Return the latest failure while the circuit breaker is open, and otherwise None."""
        # Read once, because another thread may replace the list.
        failures = self._consecutive_failures
        if len(failures) < _MAX_CONSECUTIVE_FAILURES:
            return None
        failure_time, failure = failures[-1]
        return failure if time.monotonic() < failure_time + _CIRCUIT_OPEN_SECONDS else None


def _encode_data_url(image: Image) -> str:
    buffer = io.BytesIO()
    image.save(buffer, "JPEG", quality=90)
    return f"data:image/jpeg;base64,{base64.b64encode(buffer.getvalue()).decode()}"


def _extract_caption(choice: _Choice) -> str | Skip:
    """Return the message text without any `<think>` block."""
    if choice.message.refusal or choice.finish_reason in _CONTENT_FILTER_CODES:
        return REFUSED
    if choice.finish_reason == "length":
        return TRUNCATED
    return (choice.message.content or "").rpartition("</think>")[2]


def _parse_error(response: requests.Response) -> dict[str, Any]:
    """Return the `error` object of the response body, or an empty dict if it has none."""
    try:
        return dict(response.json()["error"])
    except (ValueError, KeyError, TypeError):
        return {}
