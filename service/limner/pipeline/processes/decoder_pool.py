"""Distributes the images of a batch over decoder processes."""

import math
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from functools import partial
from typing import Any

from limner.child_processes.child_process import (
    IDLE_TIMEOUT_SECONDS,
    AnalysisCancelledError,
    ChildExitError,
    ChildProcess,
)
from limner.child_processes.shared_memory import SharedMemory
from limner.errors import LimnerError
from limner.iiif.embedded_description import EmbeddedMetadata
from limner.pipeline.processes.decode_messages import DecodeRequest, DecodeResult, MetadataRequest
from limner.sdk import count_usable_cores
from limner.store.database import iter_chunks

_DECODER_MODULE = "limner.pipeline.processes.decoder"
_MAX_DECODER_COUNT = 64
_CHUNK_SECONDS = 0.16
_INITIAL_SECONDS_PER_IMAGE = 0.02
_MAX_CHUNK_SIZE = 64
_METADATA_CHUNK_SIZE = 250
# Each decoder is one thread. More would only wait for the cores of the others.
_DECODER_ENVIRONMENT = {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}


class DecoderPool:
    """Up to one decoder process per core. A process is started when all others are busy."""

    def __init__(self, memory: SharedMemory) -> None:
        self._memory = memory
        self._max_count = min(count_usable_cores(), _MAX_DECODER_COUNT)
        self._threads = ThreadPoolExecutor(self._max_count, thread_name_prefix="decode")
        self._idle_decoders: list[ChildProcess] = []
        self._decoders: list[ChildProcess] = []
        self._lock = threading.Lock()
        self._is_closed = False
        self._seconds_per_image = _INITIAL_SECONDS_PER_IMAGE

    def decode_images(
        self, request: DecodeRequest, timeout_seconds: float, cancel_event: threading.Event
    ) -> tuple[list[DecodeResult], float]:
        """Return a result for each item, and the seconds that an idle pool would need for them.

        An image that crashes or stalls a decoder fails alone.
        """
        # Small images need few decoders, whereas each large one gets its own.
        chunk_size = min(math.ceil(_CHUNK_SECONDS / self._seconds_per_image), _MAX_CHUNK_SIZE)
        results, seconds = self._run_request(
            request,
            chunk_size,
            lambda cause: DecodeResult(error=f"{cause}."),
            timeout_seconds,
            cancel_event,
        )
        self._seconds_per_image = seconds / len(request.items)
        return results, seconds / self._max_count

    def read_metadata(
        self, request: MetadataRequest, timeout_seconds: float, cancel_event: threading.Event
    ) -> list[EmbeddedMetadata | None]:
        """Return the embedded metadata of each file, or None if the file cannot be opened."""
        build_failure = partial(EmbeddedMetadata, None)
        return self._run_request(
            request, _METADATA_CHUNK_SIZE, build_failure, timeout_seconds, cancel_event
        )[0]

    def close(self) -> None:
        """Kill the processes. Requests in progress raise `AnalysisCancelledError`."""
        with self._lock:
            self._is_closed = True
            for decoder in self._decoders:
                decoder.kill()
        self._threads.shutdown(wait=False)

    def _run_request(
        self,
        request: DecodeRequest | MetadataRequest,
        chunk_size: int,
        build_failure: Callable[[str], object],
        timeout_seconds: float,
        cancel_event: threading.Event,
    ) -> tuple[list[Any], float]:
        """Return a result for each item, and the total seconds that the decoders took."""
        run_chunk = partial(self._run_chunk, request, build_failure, timeout_seconds, cancel_event)
        with self._lock:
            if self._is_closed:
                raise AnalysisCancelledError
            futures = [
                self._threads.submit(run_chunk, chunk)
                for chunk in iter_chunks(request.items, chunk_size)
            ]
        # Even after an error, no decoder may still write to the slot when this returns.
        wait(futures)
        chunks = [future.result() for future in futures]
        seconds = sum(chunk_seconds for _, chunk_seconds in chunks)
        return [result for results, _ in chunks for result in results], seconds

    def _run_chunk(
        self,
        request: DecodeRequest | MetadataRequest,
        build_failure: Callable[[str], object],
        timeout_seconds: float,
        cancel_event: threading.Event,
        items: Sequence[Any],
    ) -> tuple[list[Any], float]:
        results: list[Any] = []
        seconds = 0.0
        # After an exit, the images are read one by one to find its cause.
        is_isolating = False
        while len(results) < len(items):
            start = len(results)
            end = start + 1 if is_isolating else len(items)
            decoder = self._acquire_decoder(cancel_event)
            start_time = time.perf_counter()
            try:
                decoder.send(request._replace(items=items[start:end]))
                while len(results) < end:
                    results += decoder.receive(timeout_seconds, cancel_event)
            except ChildExitError as error:
                if is_isolating:
                    results.append(build_failure(f"its decoder process {error}"))
                is_isolating = True
            except BaseException:
                # Its remaining results would be taken for those of the next chunk.
                decoder.kill()
                raise
            self._idle_decoders.append(decoder)
            seconds += time.perf_counter() - start_time
        return results, seconds

    def _acquire_decoder(self, cancel_event: threading.Event) -> ChildProcess:
        with self._lock:
            if self._is_closed or cancel_event.is_set():
                raise AnalysisCancelledError
            while self._idle_decoders:
                decoder = self._idle_decoders.pop()
                if decoder.is_running:
                    return decoder
            decoder = ChildProcess(_DECODER_MODULE, self._memory, _DECODER_ENVIRONMENT)
            self._decoders = [other for other in self._decoders if other.is_running]
            self._decoders.append(decoder)
        try:
            decoder.receive(IDLE_TIMEOUT_SECONDS, cancel_event)
        except ChildExitError as error:
            if self._is_closed:
                raise AnalysisCancelledError from None
            raise LimnerError(f"A decoder process {error} while it started.") from None
        return decoder
