"""The `medium` plugin."""

from pathlib import Path

from limner.sdk import VocabularyClassifier


class Medium(VocabularyClassifier):
    """Classifies pictures as photographs, illustrations, text pages or blank pages."""

    name = "medium"
    title = "Medium"
    vocabulary_file = Path(__file__).with_name("vocabulary.yaml")
