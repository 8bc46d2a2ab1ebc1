"""Judges from its URLs whether a redirect leads to the requested image or to a placeholder."""

import re
from dataclasses import dataclass
from urllib.parse import unquote

from limner.http.responses import UnusableResponseError

_IMAGE_REQUEST_SUFFIX = re.compile(
    r"/(?P<region>[^/]+)/[^/]+/!?\d{1,3}/(?:default|native|color|gray|grey|bitonal)(?:\.\w+)?$"
)
_GENERIC_NAME = re.compile(
    r"default|image|img|full|original|thumb(?:nail)?|content|download|file|(?:pre)?view"
    r"|small|medium|large|master|"
)
_FILLER = r"image|img|picture|photo|thumbnail|thumb|access|default|please|required|icon|temporarily"
_PLACEHOLDER_TERM = (
    r"unavailable|not?available|notfound|noimage|noaccess|nopreview|placeholder|missing|restricted"
    r"|denied|forbidden|unauthori[sz]ed|login|signin|embargo(?:ed)?|nichtverf(?:ü|ue|u)gbar"
    r"|indisponible|nondisponible|nodisponible|nietbeschikbaar"
)
_PLACEHOLDER_NAME = re.compile(rf"(?:{_FILLER})*(?:{_PLACEHOLDER_TERM})(?:{_FILLER})*")


class PlaceholderError(UnusableResponseError):
    """The server redirects to a picture that stands for an image that it does not provide."""


@dataclass(frozen=True, slots=True)
class ImageRedirect:
    """A request for an image that ended at another URL, with the `content` there."""

    requested_url: str
    final_url: str
    content: bytes

    @property
    def keeps_image_name(self) -> bool:
        """Whether the final path names the requested image, as a mirror or canonical URL does."""
        if _get_path(self.requested_url) == _get_path(self.final_url):
            return self.requested_url.partition("?")[2] in self.final_url
        name = _get_image_name(self.requested_url)
        if not name or self.has_placeholder_name:
            return name == _get_image_name(self.final_url) != ""
        word_pattern = rf"(?<![^\W_]){re.escape(name)}(?![^\W_])"
        return bool(re.search(word_pattern, _get_path(self.final_url)))

    @property
    def has_placeholder_name(self) -> bool:
        """Whether the final file's whole name is a phrase such as `image-not-available`."""
        name = _get_image_name(self.final_url)
        return bool(_PLACEHOLDER_NAME.fullmatch(re.sub(r"[\W_]", "", name)))

    @property
    def is_whole_image(self) -> bool:
        """Whether the request was for the whole image, and not for a region or a tile."""
        match = _IMAGE_REQUEST_SUFFIX.search(self.requested_url)
        return not match or match["region"] == "full"

    def build_error(self, evidence: str) -> PlaceholderError:
        """Build the error for a placeholder. The query is left out, since it may hold a token."""
        return PlaceholderError(
            f"Cannot fetch {self.requested_url}: it redirects to "
            f"{self.final_url.partition('?')[0][:300]}, {evidence}. That is a placeholder, such as "
            '"unavailable" or "log in". Ask the institution for access to the image.'
        )


def reject_placeholder_name(redirect: ImageRedirect) -> None:
    """Raise `PlaceholderError` if the name of the final file shows that it is a placeholder."""
    if redirect.has_placeholder_name:
        raise redirect.build_error("whose name says that the image is not provided")


def get_image_address(url: str) -> str:
    """Return the image service's ID for an Image API request, or else `url` without its query."""
    return _IMAGE_REQUEST_SUFFIX.sub("", url.partition("?")[0].partition("#")[0])


def _get_path(url: str) -> str:
    return unquote("".join(get_image_address(url).split("/", 3)[3:])).lower()


def _get_image_name(url: str) -> str:
    """Return the last path segment that is not generic, without its extension."""
    stems = [re.sub(r"\.[a-z][a-z\d]{1,3}$", "", segment) for segment in _get_path(url).split("/")]
    return next((stem for stem in reversed(stems) if not _GENERIC_NAME.fullmatch(stem)), "")
