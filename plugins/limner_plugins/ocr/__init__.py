"""The `ocr` plugin: transcribes the printed text of pages, signs and postcards."""

import re
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import DirectoryPath, Field, field_validator

from limner.sdk import (
    OPERATIONAL,
    Batch,
    Box,
    Finding,
    LocalWeights,
    Pixels,
    Plugin,
    PluginSettings,
    Publish,
    Text,
    Word,
    count_usable_cores,
)
from limner_plugins.ocr.languages import (
    describe_missing_data,
    normalize_language,
    resolve_language,
    validate_languages,
)
from limner_plugins.ocr.models import get_weights

if TYPE_CHECKING:
    import torch

    from limner_plugins.ocr.geometry import LineBox


class OcrSettings(PluginSettings):
    publish: Annotated[Publish, OPERATIONAL] = "all"
    languages: Annotated[tuple[str, ...], Field(min_length=1)] = ("en",)
    tessdata: Annotated[DirectoryPath | None, OPERATIONAL] = None
    """The directory of Tesseract's traineddata files. Their content is in the fingerprint."""
    longest_side: Annotated[int, Field(ge=256, le=12_000)] = 4608
    """In pixels. A broadsheet then has 200 pixels per inch."""

    @field_validator("languages", mode="before")
    @classmethod
    def _split_languages(cls, value: Any) -> Any:
        return re.split(r"[+,]", value) if isinstance(value, str) else value

    @field_validator("languages")
    @classmethod
    def _normalize_languages(cls, codes: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(map(normalize_language, codes)))


class Ocr(Plugin):
    """Reads the printed text of pages, signs and postcards."""

    name = "ocr"
    title = "OCR"
    version = "1"
    transcribes_text = True
    applies_to = "images"
    Settings = OcrSettings
    settings: OcrSettings

    def __init__(self, settings: PluginSettings | None = None) -> None:
        super().__init__(settings)
        self.needs = (Pixels(longest_side=self.settings.longest_side),)
        self.weights = get_weights()
        # A broadsheet takes tens of seconds on a core, and a call must end before its timeout.
        self.batch_size = 2 * count_usable_cores()
        self._languages = [
            resolve_language(tag, self.settings.tessdata) for tag in self.settings.languages
        ]
        if missing := [language for language in self._languages if not language.data_path]:
            self.notice = f"Pages take four times as long. {describe_missing_data(missing)}"

    def recipe(self) -> Any:
        import tesserocr

        validate_languages(self._languages)
        paths = [language.data_path for language in self._languages]
        digests = [path and LocalWeights(path).digest for path in paths]
        return [tesserocr.tesseract_version().splitlines()[0] if any(paths) else None, digests]

    def load(self, device: "torch.device") -> None:
        from limner_plugins.ocr.page_reader import PageReader

        validate_languages(self._languages)
        self._reader = PageReader(self._languages, ThreadPoolExecutor(count_usable_cores()))

    def analyze(self, batch: Batch) -> list[list[Finding]]:
        with ThreadPoolExecutor(count_usable_cores()) as executor:
            return list(executor.map(self._transcribe_image, batch.images))

    def _transcribe_image(self, image: "torch.Tensor") -> list[Finding]:
        _, height, width = image.shape

        def convert_box(box: "LineBox") -> Box:
            left, top, right, bottom = box.compute_bounds()
            # A word at the edge of the image can lie outside it.
            left, top = min(left, width - 1), min(top, height - 1)
            right, bottom = max(right, 1), max(bottom, 1)
            return Box.from_corners(left, top, right, bottom, width=width, height=height)

        return [
            Text(
                " ".join(word.value for word in line.words),
                line.confidence,
                convert_box(line.box),
                line.language.tag,
                words=[
                    Word(word.value, convert_box(word.box), word.confidence) for word in line.words
                ],
            )
            for line in self._reader.read_page(image.permute(1, 2, 0).cpu().contiguous().numpy())
        ]
