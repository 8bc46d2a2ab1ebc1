"""Settings, from `limner.toml` in the working directory and from `LIMNER_*` variables."""

import difflib
import os
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from pydantic import (
    BaseModel,
    ByteSize,
    ConfigDict,
    Field,
    SecretStr,
    StringConstraints,
    ValidationError,
    field_validator,
)

from limner import limits
from limner.errors import UsageError, format_error, format_validation_error

SETTINGS_FILE = Path("limner.toml")
DEFAULT_HOST_RATE = 4.0
DEFAULT_PORT = 8000
_VARIABLE_PREFIX = "limner_"
# Kubernetes sets these for any service whose name starts with "limner".
_KUBERNETES_SERVICE_VARIABLE = re.compile(
    r"(\w+_)?(service_host|service_port(_\w+)?|port(_\d+_\w+)?)"
)

Rate = Annotated[float, Field(gt=0, allow_inf_nan=False)]


UrlPrefix = Annotated[str, StringConstraints(pattern=r"^https?://[^\s/?#@]+(/\S*)?$")]


class Settings(BaseModel):
    """Limner's settings. `make schemas` copies each field's docstring to docs/settings.md."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    data_dir: Path = Field(Path("limner-data"), validate_default=True)
    """The directory of the SQLite database, the embedded indexes and the image cache."""
    database_url: Annotated[str | None, Field(repr=False)] = None
    """`postgresql://user:password@host/name` or `sqlite:///path`. Default: in `data_dir`."""
    redis_url: Annotated[str | None, Field(repr=False)] = None
    """The Redis URL. If set, RQ workers run the jobs."""
    search_url: Annotated[str | None, Field(repr=False, pattern=r"^https?://\S+$")] = None
    """The URL of Elasticsearch or OpenSearch, optionally with `user:password@`."""
    search_index: Annotated[str, StringConstraints(pattern=r"^[a-z][a-z0-9_-]{0,99}$")] = "limner"
    """The prefix of the index names on the search server."""
    cache_url: str | None = None
    """The image cache, if not in `data_dir`: a directory, or `s3://bucket/prefix` (`AWS_*`)."""
    cache_size: Annotated[ByteSize, Field(gt=0)] = ByteSize(10 * 10**9)
    """The image cache's size limit, such as `500GB`. Downloads may briefly exceed it."""
    public_url: Annotated[str, StringConstraints(pattern=r"^https?://[^\s?#]+$")] | None = None
    """Limner's external base URL, with any path prefix. Defaults to the request's host."""
    api_token: SecretStr | None = None
    """If set, the only token besides reviewers'. Otherwise `limner token` creates one."""
    visitor_searches: Annotated[int, Field(ge=1)] = limits.DEFAULT_SEARCHES_PER_MINUTE
    """The limit of searches per minute without a token, per IP address and web process."""
    private_hosts: tuple[str, ...] = ()
    """Hosts, `host:port` pairs or networks that may be fetched though not public."""
    host_rate: dict[str, Rate] = {}
    """Requests per second to one host, by default 4. Per host: `4,iiif.example.org=50`."""
    contact: Annotated[str, StringConstraints(pattern=r"^[!-'*-~]+$")] | None = None
    """The contact address in the `User-Agent` header. Defaults to `public_url`."""
    own_hosts: tuple[str, ...] = ()
    """Hosts whose `robots.txt` does not apply."""
    credentials: dict[str, SecretStr] = {}
    """By host: `Bearer TOKEN` or `user:password`."""
    fetch_from: dict[UrlPrefix, UrlPrefix] = {}
    """Maps a public URL prefix to the URL prefix that Limner fetches instead."""
    device: Annotated[str, StringConstraints(pattern=r"^(auto|cpu|mps|cuda(:\d+)?)$")] = "auto"
    """`cpu`, `mps`, `cuda` for all visible GPUs, or `cuda:N` for one."""
    analysis_timeout: Annotated[float, Field(gt=0)] = 300
    """The seconds after which a plugin call, or the decoding of an image, is stopped."""
    language: str = "en"
    """The language of annotation bodies and tag names, and the one preferred in source labels."""
    viewer: str | None = None
    """A viewer URL that contains `{manifest}`, or a `mirador.min.js` other than `make viewer`'s."""
    plugins: dict[str, dict[str, Any]] = {}
    """Each plugin's own settings."""

    @field_validator("data_dir")
    @classmethod
    def _resolve_data_dir(cls, path: Path) -> Path:
        return path.expanduser().absolute()

    @field_validator("public_url")
    @classmethod
    def _strip_trailing_slash(cls, url: str | None) -> str | None:
        return url and url.rstrip("/")

    @field_validator("language")
    @classmethod
    def _normalize_language_tag(cls, language: str) -> str:
        parts = re.fullmatch(r"([A-Za-z]{2,3})((?:[-_][A-Za-z0-9]+)*)", language.strip())
        if not parts:
            raise ValueError("write it as a code, such as en, nl or pt-BR")
        return parts[1].lower() + parts[2].replace("_", "-")

    @field_validator("viewer")
    @classmethod
    def _validate_viewer_url(cls, viewer: str | None) -> str | None:
        if viewer and "://" in viewer and not re.fullmatch(r"https?://\S*\{manifest\}\S*", viewer):
            raise ValueError("write it as https://viewer.example.org/?manifest={manifest}")
        return viewer

    @field_validator("private_hosts", "own_hosts", mode="before")
    @classmethod
    def _parse_list(cls, value: Any) -> Any:
        return value.replace(",", " ").split() if isinstance(value, str) else value

    @field_validator("credentials", "fetch_from", mode="before")
    @classmethod
    def _parse_mapping(cls, value: Any) -> Any:
        """Parse a mapping from text such as `key=value,key=value`."""
        if not isinstance(value, str):
            return value
        pairs = [part.partition("=") for part in value.split(",")]
        if not all(separator for _, separator, _ in pairs):
            raise ValueError("write it as key=value, with commas between several")
        return {key.strip(): item.strip() for key, _, item in pairs}

    @field_validator("host_rate", mode="before")
    @classmethod
    def _parse_host_rates(cls, value: Any) -> Any:
        """Parse a number, a mapping, or text such as `4,images.example.org=20`."""
        if not isinstance(value, dict):
            parts = [part.rpartition("=") for part in str(value).split(",")]
            value = {host.strip() or "default": rate for host, _, rate in parts}
            if len(value) < len(parts):
                raise ValueError("give each rate once, with a point for decimals, as in 0.5")
        return {host.lower(): rate for host, rate in value.items()}

    def get_host_rate(self, host: str) -> float:
        """Return the requests per second for `name` or `name:port`."""
        for key in (host, host.rpartition(":")[0], "default"):
            if key in self.host_rate:
                return self.host_rate[key]
        return DEFAULT_HOST_RATE

    @property
    def cache_location(self) -> str | Path:
        """The directory or URL of the image cache."""
        return self.cache_url or self.data_dir / "images"

    @property
    def base_url(self) -> str:
        """The base of URLs that are generated outside a request."""
        return self.public_url or f"http://127.0.0.1:{DEFAULT_PORT}"


def load_settings(
    environment: Mapping[str, str] = os.environ, file: Path = SETTINGS_FILE
) -> Settings:
    """Load the settings from `file` and `environment`, which takes precedence.

    Double underscores select a nested key, as in `LIMNER_PLUGINS__SCENE__THRESHOLD`.
    """
    values: dict[str, Any] = {}
    for key, value in _read_file(file).items():
        _assign_setting(
            values, key.lower().removeprefix(_VARIABLE_PREFIX), value, f"{key} in {file}"
        )
    for variable, value in environment.items():
        key = variable.lower().removeprefix(_VARIABLE_PREFIX)
        if (
            variable.startswith(_VARIABLE_PREFIX.upper())
            and value
            and not _KUBERNETES_SERVICE_VARIABLE.fullmatch(key)
        ):
            _assign_setting(values, key, value, variable)
    try:
        return Settings.model_validate(values)
    except ValidationError as error:
        raise UsageError(
            f"Bad setting {format_validation_error(error)}. "
            f"Correct it in {file} or its LIMNER_ variable."
        ) from error


def _read_file(file: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(file.read_text(encoding="utf-8-sig"))
    except FileNotFoundError:
        return {}
    except (OSError, ValueError) as error:
        raise UsageError(
            f"Cannot read {file} as TOML in UTF-8: {format_error(error)}. Correct the file."
        ) from error


def _assign_setting(values: dict[str, Any], key: str, value: Any, origin: str) -> None:
    match key.split("__"):
        case ["plugins", plugin, option]:
            plugins = values.setdefault("plugins", {})
            # Validation reports a value that is not a table.
            if isinstance(plugins, dict):
                options = plugins.setdefault(plugin.replace("_", "-"), {})
                if isinstance(options, dict):
                    options[option] = value
        case [name] if name in Settings.model_fields:
            values[name] = value
        case _:
            setting_names = Settings.model_fields
            close_matches = difflib.get_close_matches(key, setting_names, n=1, cutoff=0.75)
            hint = (
                f"Did you mean {close_matches[0]}?"
                if close_matches
                else f"Settings are: {', '.join(setting_names)}."
            )
            raise UsageError(f"Unknown setting {origin}. {hint}")
