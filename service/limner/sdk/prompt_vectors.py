"""Embeds prompts, with a disk cache that makes an interrupted run resumable."""

import hashlib
import sqlite3
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from limner.errors import PluginError
from limner.sdk.plugin import Plugin
from limner.sdk.protocols import TextEmbedder
from limner.sdk.system import get_cache_directory
from limner.sdk.vectors import unit

EmbeddingProgress = Callable[[int, int], None]
"""Receives the number of texts embedded so far, and the number that were not cached."""

# About three seconds of work on two cores, which is the most that an interruption loses.
_TEXTS_PER_CHUNK = 64
_CACHE_PAGE_BYTES = 2**14
_CACHE_LOCK_TIMEOUT_SECONDS = 30
_default_progress: ContextVar[EmbeddingProgress | None] = ContextVar("progress", default=None)


@contextmanager
def observe_embedding(report_progress: EmbeddingProgress | None) -> Iterator[None]:
    """Make `report_progress` the default of `embed_prompts`, as for a plugin's `load`."""
    token = _default_progress.set(report_progress)
    try:
        yield
    finally:
        _default_progress.reset(token)


def embed_prompts(
    encoder: Plugin,
    prompts: Sequence[str],
    templates: Sequence[str],
    report_progress: EmbeddingProgress | None = None,
) -> NDArray[np.float32]:
    """Return a unit vector for each prompt, averaged over `templates`.

    Vectors are cached on disk, so the text model is loaded only if a prompt is new.
    """
    if not isinstance(encoder, TextEmbedder):
        raise PluginError(f"the plugin {encoder.name} cannot embed text")
    report_progress = report_progress or _default_progress.get()
    texts = [template.replace("{}", prompt) for prompt in prompts for template in templates]
    chunk_size = max(1, _TEXTS_PER_CHUNK // len(templates)) * len(templates)
    chunks = [texts[start : start + chunk_size] for start in range(0, len(texts), chunk_size)]
    vectors = []
    path = get_cache_directory() / "prompts" / f"{encoder.fingerprint[:16]}.sqlite"
    with closing(_VectorCache(path)) as cache:
        pending_texts = {text for chunk in chunks for text in cache.list_missing(chunk)}
        total_count = len(pending_texts)
        if report_progress and total_count:
            report_progress(0, total_count)
        for chunk in chunks:
            by_text = cache.load_vectors(chunk)
            if new_texts := [text for text in dict.fromkeys(chunk) if text not in by_text]:
                new_vectors = dict(zip(new_texts, encoder.embed_texts(new_texts), strict=True))
                cache.save_vectors(new_vectors)
                by_text |= new_vectors
            if not pending_texts.isdisjoint(chunk):
                pending_texts.difference_update(chunk)
                if report_progress:
                    report_progress(total_count - len(pending_texts), total_count)
            stacked = np.stack([by_text[text] for text in chunk], dtype=np.float32)
            vectors.append(unit(stacked.reshape(-1, len(templates), stacked.shape[1]).sum(axis=1)))
    return np.concatenate(vectors)


class _VectorCache:
    """The vectors of one encoder by text. It ignores errors, since its file may be read-only."""

    def __init__(self, path: Path) -> None:
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            self._connection = _open_cache_database(path)
        except (OSError, sqlite3.Error):
            self._connection = _open_cache_database(":memory:")

    def close(self) -> None:
        self._connection.close()

    def list_missing(self, texts: Sequence[str]) -> set[str]:
        return set(texts) - self._select_column("key", texts).keys()

    def load_vectors(self, texts: Sequence[str]) -> dict[str, NDArray[np.float32]]:
        contents = self._select_column("vector", texts)
        return {text: np.frombuffer(content, "<f4") for text, content in contents.items()}

    def save_vectors(self, vectors: Mapping[str, NDArray[np.float32]]) -> None:
        rows = [(_hash_text(text), row.astype("<f4").tobytes()) for text, row in vectors.items()]
        with suppress(sqlite3.Error), self._connection:
            self._connection.executemany("INSERT OR IGNORE INTO vectors VALUES (?, ?)", rows)

    def _select_column(self, column: str, texts: Sequence[str]) -> dict[str, bytes]:
        text_by_key = {_hash_text(text): text for text in texts}
        placeholders = ",".join("?" * len(text_by_key))
        query = f"SELECT key, {column} FROM vectors WHERE key IN ({placeholders})"
        try:
            rows = self._connection.execute(query, list(text_by_key)).fetchall()
        except sqlite3.Error:
            return {}
        return {text_by_key[key]: value for key, value in rows}


def _open_cache_database(path: Path | str) -> sqlite3.Connection:
    connection = sqlite3.connect(path, timeout=_CACHE_LOCK_TIMEOUT_SECONDS)
    try:
        connection.execute(f"PRAGMA page_size = {_CACHE_PAGE_BYTES}")
        connection.execute("CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, vector BLOB)")
    except sqlite3.Error:
        connection.close()
        raise
    return connection


def _hash_text(text: str) -> bytes:
    return hashlib.sha256(text.encode(errors="surrogatepass")).digest()[:16]
