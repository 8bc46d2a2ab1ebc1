"""The `object-category` plugin."""

from pathlib import Path

from limner.sdk import VocabularyClassifier


class ObjectCategory(VocabularyClassifier):
    """Tags categories of picture and page: map, cartoon, portrait, title page and others."""

    name = "object-category"
    title = "Object category"
    vocabulary_file = Path(__file__).with_name("vocabulary.yaml")
