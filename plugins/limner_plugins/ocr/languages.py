"""Parses the `languages` setting, and finds Tesseract's data for each language."""

import os
import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import langcodes

from limner.sdk import PluginError

# Tesseract names its other models by the language's three-letter code. Any of a tuple will do.
_MODEL_NAMES = {
    "az-Cyrl": ("aze_cyrl",),
    "de-Latf": ("deu_latf", "frk"),
    "nb": ("nor",),
    "nn": ("nor",),
    "sr-Latn": ("srp_latn",),
    "uz-Cyrl": ("uzb_cyrl",),
    "zh": ("chi_sim",),
    "zh-Hant": ("chi_tra",),
}
_FRAKTUR_MODEL_NAMES = ("Fraktur", "script/Fraktur")
FRAKTUR_SCRIPT = "Latf"
_TAGS_BY_ALIAS = {"fraktur": "de-Latf"} | {
    name: tag for tag, names in _MODEL_NAMES.items() for name in names if name != "nor"
}
_IDEOGRAPHIC_SCRIPTS = {"Hans", "Hant", "Jpan"}
_PPOCR_SCRIPTS = {"Latn", *_IDEOGRAPHIC_SCRIPTS}
# PP-OCR lacks most of the letters with two diacritics.
_NON_PPOCR_LANGUAGES = {"vi", "yo"}
_RIGHT_TO_LEFT_SCRIPTS = {"Arab", "Hebr", "Syrc", "Thaa"}
_DATA_DIRECTORIES = (
    f"{sys.prefix}/share/tessdata",
    "/usr/share/tesseract-ocr/5/tessdata",
    "/usr/share/tesseract-ocr/4.00/tessdata",
    "/usr/share/tesseract/tessdata",
    "/usr/share/tessdata",
    "/usr/local/share/tessdata",
    "/opt/homebrew/share/tessdata",
    "C:/Program Files/Tesseract-OCR/tessdata",
)


@dataclass(frozen=True, slots=True)
class Language:
    """A language to read, and the models that can read it."""

    tag: str
    """The BCP 47 tag."""
    data_path: Path | None
    """Tesseract's traineddata file, if it is installed."""
    script: str | None
    """The ISO 15924 code."""

    @property
    def has_ppocr_script(self) -> bool:
        return self.script in _PPOCR_SCRIPTS and self.tag.split("-")[0] not in _NON_PPOCR_LANGUAGES

    @property
    def has_ideographs(self) -> bool:
        return self.script in _IDEOGRAPHIC_SCRIPTS

    @property
    def is_right_to_left(self) -> bool:
        return self.script in _RIGHT_TO_LEFT_SCRIPTS


def normalize_language(code: str) -> str:
    """Return the BCP 47 tag for a tag, an ISO 639 code or a name of a Tesseract model."""
    code = code.strip()
    tag = _TAGS_BY_ALIAS.get(code.lower(), code)
    if langcodes.tag_is_valid(tag):
        language = langcodes.get(langcodes.standardize_tag(tag))
        if re.fullmatch("[a-z]{2,3}", language.language or "") and not language.extlangs:
            return language.to_tag()
    raise ValueError(f"{code!r} is not a language code such as 'de', 'deu' or 'de-Latf'")


def resolve_language(tag: str, data_directory: Path | None) -> Language:
    """Return the language with its data, which is searched in the usual directories by default."""
    directory = data_directory or os.environ.get("TESSDATA_PREFIX")
    paths = (
        Path(candidate).expanduser().absolute() / f"{name}.traineddata"
        for candidate in ([directory] if directory else _DATA_DIRECTORIES)
        for name in _get_model_names(tag)
    )
    return Language(tag, next((path for path in paths if path.is_file()), None), _get_script(tag))


def validate_languages(languages: Sequence[Language]) -> None:
    """Raise PluginError if a language lacks Tesseract's data, unless PP-OCR alone can read it.

    PP-OCR cannot tell languages apart, so it can only stand in for a single one.
    """
    missing = [language for language in languages if not language.data_path]
    if missing and (len(languages) > 1 or not languages[0].has_ppocr_script):
        raise PluginError(describe_missing_data(missing))


def describe_missing_data(languages: Sequence[Language]) -> str:
    """Return a message that says how to install Tesseract's data for the languages."""
    names = [_get_model_names(language.tag) for language in languages]
    packages = [
        "script-frak" if options == _FRAKTUR_MODEL_NAMES else options[-1].replace("_", "-")
        for options in names
    ]
    return (
        f"Tesseract's data for {', '.join(language.tag for language in languages)} is missing. "
        f"Install it with `apt install {' '.join(f'tesseract-ocr-{name}' for name in packages)}`, "
        "or set `tessdata` to a directory with "
        f"{' and '.join(f'{options[0]}.traineddata' for options in names)}."
    )


def _get_script(tag: str) -> str | None:
    return langcodes.get(tag).maximize().script


def _get_model_names(tag: str) -> tuple[str, ...]:
    language, script = langcodes.get(tag), _get_script(tag)
    names = _MODEL_NAMES.get(f"{language.language}-{script}")
    if names is None and script == FRAKTUR_SCRIPT:
        return _FRAKTUR_MODEL_NAMES
    return names or _MODEL_NAMES.get(language.language or "") or (language.to_alpha3(),)
