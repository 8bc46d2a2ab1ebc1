"""The classes that the detector distinguishes, and its result type."""

from typing import NamedTuple

from limner.sdk import Box, Label

ADVERTISEMENT = "advertisement"
HEADLINE = "headline"

_LANGUAGES = ("en", "nl", "de", "fr")
_NAMES = {
    "photograph": ("photograph", "foto", "Fotografie", "photographie"),
    "illustration": ("illustration", "illustratie", "Illustration", "illustration"),
    "map": ("map", "kaart", "Karte", "carte"),
    "comics": ("comics", "strip", "Comic", "bande dessinée"),
    "editorial-cartoon": ("editorial cartoon", "spotprent", "Karikatur", "dessin de presse"),
    ADVERTISEMENT: ("advertisement", "advertentie", "Anzeige", "publicité"),
    HEADLINE: ("headline", "kop", "Schlagzeile", "titre"),
}

LABELS = tuple(
    Label(slug, dict(zip(_LANGUAGES, names, strict=True))) for slug, names in _NAMES.items()
)
CLASSES = tuple(_NAMES)
"""In the order of the network's class channels. One more channel, the last, is the background."""
PICTURE_CLASSES = CLASSES[:-2]
CLASS_GROUPS = (PICTURE_CLASSES, (ADVERTISEMENT,), (HEADLINE,))
"""A box is located for a group, and then classified within it."""


class Detection(NamedTuple):
    """A classified box. `score` is the box's confidence times the label's probability."""

    label: str
    box: Box
    score: float
