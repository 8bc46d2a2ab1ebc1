"""The `scene` plugin."""

from pathlib import Path

from limner.sdk import VocabularyClassifier


class Scene(VocabularyClassifier):
    """Tags the places, events and subjects that a picture shows."""

    name = "scene"
    title = "Scene"
    vocabulary_file = Path(__file__).with_name("vocabulary.yaml")
