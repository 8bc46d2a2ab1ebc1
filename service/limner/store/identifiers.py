"""Computes public IDs and digests. Users store these IDs, so the algorithms must never change."""

import hashlib
import struct
from collections.abc import Iterable
from typing import IO

_UID_BYTES = 10
_DIGEST_BYTES = 8


def _hash_parts(parts: tuple[object, ...], size: int) -> bytes:
    text = "\x1f".join(map(str, parts))
    return hashlib.blake2b(text.encode(errors="surrogatepass"), digest_size=size).digest()


def compute_uid(*parts: object) -> str:
    """Compute a public ID. With 80 bits, a collision among a billion pictures is unlikely."""
    return _hash_parts(parts, _UID_BYTES).hex()


def compute_digest(*parts: object) -> int:
    """Compute a signed 64-bit digest of `parts`, for change detection."""
    return int.from_bytes(_hash_parts(parts, _DIGEST_BYTES), signed=True)


def compute_digests(first_part: str, values: Iterable[int | None], *last_parts: str) -> list[int]:
    """Return `compute_digest(first_part, value, *last_parts)` for each value, in half the time."""
    copy_prefix = hashlib.blake2b(f"{first_part}\x1f".encode(), digest_size=_DIGEST_BYTES).copy
    suffix = "".join(f"\x1f{part}" for part in last_parts)
    hashes = []
    for value in values:
        state = copy_prefix()
        state.update(f"{value}{suffix}".encode())
        hashes.append(state.digest())
    return list(struct.unpack(f">{len(hashes)}q", b"".join(hashes)))


def compute_canvas_uid(manifest_uid: str, canvas_key: str) -> str:
    """Compute the public ID of the canvas `canvas_key` in the manifest `manifest_uid`."""
    return compute_uid(manifest_uid, canvas_key)


def compute_content_digest(content: bytes | IO[bytes]) -> int:
    """Compute a signed 64-bit digest of `content`, given as bytes or as a binary file."""
    if isinstance(content, bytes):
        sha256 = hashlib.sha256(content)
    else:
        sha256 = hashlib.file_digest(content, "sha256")  # type: ignore[call-overload]
    return int.from_bytes(sha256.digest()[:_DIGEST_BYTES], signed=True)
