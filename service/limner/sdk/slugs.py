"""Conversion of user-written label names, in any script, to slugs."""

import re
import unicodedata

from anyascii import anyascii

from limner import limits

_SLUG_WORD = re.compile("[a-z0-9]+")


def make_slug(name: str) -> str:
    """Transliterate `name` to a slug. The result is empty if it has no letter or digit."""
    if name.isascii():
        return "-".join(_SLUG_WORD.findall(name.lower()))
    folded = unicodedata.normalize("NFC", unicodedata.normalize("NFKD", name.casefold()))
    characters = "".join(char for char in folded if char.isascii() or char.isalnum())
    return "-".join(_SLUG_WORD.findall(anyascii(characters).lower()))


def normalize_label(name: str) -> str:
    """Remove case, accents and separators. Signs are kept, so `A+` and `A-` stay distinct."""
    decomposed = unicodedata.normalize("NFKD", name.casefold())
    return re.sub(r"[\s_.,'\u2019\u0300-\u036f]|-(?=.)", "", decomposed)


class SlugRegistry:
    """Assigns slugs to label names, and detects different labels that would share a slug."""

    def __init__(self, max_label_count: int = limits.MAX_LABEL_COUNT) -> None:
        self._max_label_count = max_label_count
        self.names: dict[str, str] = {}
        """The first spelling of each label, by slug."""
        self._slugs_by_name: dict[str, str] = {}

    def register_label(self, name: str) -> str:
        """Return the slug for `name`. Raises ValueError if it is invalid or already taken."""
        if name not in self._slugs_by_name:
            display_name = " ".join(unicodedata.normalize("NFC", name).split())
            self._slugs_by_name[name] = self._assign_slug(display_name)
        return self._slugs_by_name[name]

    def _assign_slug(self, name: str) -> str:
        slug = make_slug(name)
        if not slug:
            raise ValueError(f"{name[:100]!r} has no letter or digit to make a label of")
        if len(slug) > limits.MAX_NAME_CHARACTERS:
            raise ValueError(
                f"{name[:40]!r}… is longer than {limits.MAX_NAME_CHARACTERS} characters"
            )
        existing_name = self.names.setdefault(slug, name)
        if normalize_label(existing_name) != normalize_label(name):
            raise ValueError(f"{name!r} has the same slug as {existing_name!r}")
        if len(self.names) > self._max_label_count:
            raise ValueError(f"there are more than {self._max_label_count:,} labels")
        return slug
