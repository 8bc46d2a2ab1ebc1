"""The `subject` plugin."""

from pathlib import Path

from limner.sdk import Publish, VocabularyClassifier


class Subject(VocabularyClassifier):
    """Tags the objects, animals, buildings, landscapes and activities that a picture shows."""

    name = "subject"
    title = "Subject"
    vocabulary_file = Path(__file__).with_name("vocabulary.yaml")

    @property
    def default_publish(self) -> Publish:
        """Without a calibration for the encoder, too many tags are wrong to publish unreviewed."""
        return super().default_publish if self.calibration_path else "vouched"
