"""Model weights: their location, download and content digest."""

import hashlib
import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from limner.errors import PluginError, format_error
from limner.sdk.system import DiskCache

_MODEL_FILE_PATTERNS = ["*.json", "*.jinja", "*.txt", "*.model", "*.safetensors"]
_MAX_TIMEOUT_SECONDS = 86_400


class Weights(ABC):
    """A model's files. Their digest is part of the plugin's fingerprint."""

    name: str
    files: Sequence[str]

    @property
    @abstractmethod
    def path(self) -> Path:
        """The local file or directory. The first access downloads the files if necessary."""

    @property
    def needs_download(self) -> bool:
        """Whether accessing `path` would make a network request."""
        return False

    @property
    def revision(self) -> str:
        """The model revision that annotations report."""
        return f"sha256:{self.digest[:16]}"

    @cached_property
    def digest(self) -> str:
        """A hash of the file contents only, so a hub model equals a local copy of it."""
        if self.path.is_file():
            paths = [self.path]
        elif self.files:
            paths = [self.path / name for name in self.files]
        else:
            paths = sorted(self.path.rglob("*"))
        digests = [_compute_file_digest(path) for path in paths if not path.is_dir()]
        return hashlib.sha256(b"".join(digests)).hexdigest()


class LocalWeights(Weights):
    """A local file or directory, packaged with the plugin or named in a setting."""

    def __init__(self, path: Path | str, files: Sequence[str] = ()) -> None:
        self._path = Path(path).expanduser().resolve()
        self.name = self._path.name
        self.files = files

    @cached_property
    def path(self) -> Path:
        for path in (self._path, *(self._path / name for name in self.files)):
            if not path.exists():
                raise PluginError(f"the model needs {path}, which does not exist. Check the path.")
        return self._path


class HubWeights(Weights):
    """Files of a Hugging Face model. Once they are cached, no further request is made.

    If `files` is empty, the hub is asked for every file that transformers may need.
    """

    def __init__(self, name: str, revision: str, files: Sequence[str]) -> None:
        self.name = name
        self.files = files
        self._requested_revision = revision

    @cached_property
    def path(self) -> Path:
        from huggingface_hub import constants

        # The hub's HTTP client raises OverflowError for a timeout of more than 24 days.
        constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, _MAX_TIMEOUT_SECONDS)
        return self._download_files() if self.files else self._download_snapshot()

    @property
    def needs_download(self) -> bool:
        from huggingface_hub import try_to_load_from_cache

        if not self.files:
            return True
        cached_paths = (
            try_to_load_from_cache(self.name, filename, revision=self._requested_revision)
            for filename in self.files
        )
        return not all(isinstance(cached_path, str) for cached_path in cached_paths)

    @property
    def revision(self) -> str:
        return self.path.name

    def _download_snapshot(self) -> Path:
        from huggingface_hub import snapshot_download

        try:
            snapshot_directory = snapshot_download(
                self.name,
                revision=self._requested_revision,
                allow_patterns=_MODEL_FILE_PATTERNS,
                ignore_patterns="*/*",
            )
        except Exception as error:
            raise self._build_download_error("the files", error) from error
        return Path(snapshot_directory)

    def _download_files(self) -> Path:
        """Download those of `files` that are not cached, and return their directory."""
        from huggingface_hub import hf_hub_download, try_to_load_from_cache

        revision = self._requested_revision
        snapshot_directory = Path()
        for filename in self.files:
            try:
                cached_path = try_to_load_from_cache(self.name, filename, revision=revision)
                if not isinstance(cached_path, str):
                    cached_path = hf_hub_download(self.name, filename, revision=revision)
            except Exception as error:
                raise self._build_download_error(filename, error) from error
            snapshot_directory = Path(cached_path).parents[len(Path(filename).parts) - 1]
            # The directory's name is the commit hash. Take the other files from the same commit.
            revision = snapshot_directory.name
        return snapshot_directory

    def _build_download_error(self, target: str, error: Exception) -> PluginError:
        return PluginError(
            f"cannot download {target} of the model {self.name} "
            f"({format_error(error).split('. ')[0]}). Check the model's name, the connection "
            "to huggingface.co and the free disk space, or set `model` to a directory."
        )


def resolve_weights(model: str, revision: str, files: Sequence[str]) -> Weights:
    """Return hub weights if `model` is a hub ID and not a local path, else local weights."""
    if Path(model).exists() or not re.fullmatch(r"\w[\w.-]*/[\w.-]+", model):
        return LocalWeights(model, files)
    return HubWeights(model, revision, files)


def _compute_file_digest(path: Path) -> bytes:
    """Return the file's SHA-256 digest, cached on disk by path, size and change time."""
    status = path.stat()
    cache = DiskCache("digests")
    key = f"{path.resolve()} {status.st_size} {status.st_ctime_ns}"
    digest = cache.get(key)
    if digest is None:
        with path.open("rb") as stream:
            digest = hashlib.file_digest(stream, "sha256").digest()
        cache.put(key, digest)
    return digest
