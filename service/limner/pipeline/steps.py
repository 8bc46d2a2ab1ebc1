"""One plugin of a plan, and the fingerprints of its results."""

from collections.abc import Sequence
from dataclasses import dataclass

from limner.sdk import Pixels, Plugin
from limner.store.pipeline_pictures import NO_TEXT, PipelinePicture
from limner.store.recipes import Recipe
from limner.store.transcriptions import Transcriber

_SUPPLIED_TEXT_KEY = "supplied text"
_UNUSABLE_ALTO_KEY = "unusable ALTO"


@dataclass(frozen=True, eq=False)
class Step:
    """One plugin in a plan. If `plugin` is None, only another worker can run the step."""

    recipe: Recipe
    plugin: Plugin | None = None

    @property
    def name(self) -> str:
        """The plugin's name."""
        return self.recipe.name

    @property
    def pixels(self) -> Pixels | None:
        """The image input that the plugin needs, if any."""
        return self.recipe.inputs.pixels

    @property
    def upstream(self) -> Sequence[str]:
        """The names of the plugins whose output it needs."""
        return self.recipe.inputs.upstream

    @property
    def is_transcriber(self) -> bool:
        """Whether the plugin reads the text in an image."""
        return self.recipe.inputs.transcribes

    @property
    def reads_transcription(self) -> bool:
        """Whether it or an upstream plugin receives the page's lines. A transcriber never does."""
        return self.recipe.inputs.reads_layout and not self.is_transcriber

    @property
    def follows_transcriber(self) -> bool:
        """Whether it receives a transcriber's lines, in either way."""
        return self.reads_transcription or bool(self.recipe.inputs.source_transcribers)

    def is_skipped(self, picture: PipelinePicture, digest: int | None) -> bool:
        """Return whether it is a transcriber, and the page has text of its own."""
        return self.is_transcriber and picture.has_supplied_text(digest)

    def compute_fingerprint(self, picture: PipelinePicture, digest: int | None) -> int:
        """Return the fingerprint of this step's result on `picture` with image `digest`."""
        if self.is_skipped(picture, digest):
            return self.recipe.compute_result_fingerprint(None, None, None, [_SUPPLIED_TEXT_KEY])
        text_keys: Sequence[str] = ()
        if self.recipe.inputs.reads_page_text or picture.text.revisions:
            text_keys = self._list_text_keys(picture, digest)
        metadata = picture.label, picture.metadata
        return self.recipe.compute_result_fingerprint(digest, picture.crop, metadata, text_keys)

    def compute_fingerprints(
        self, pictures: Sequence[PipelinePicture], digests: Sequence[int | None]
    ) -> list[int]:
        """Return `compute_fingerprint` of each picture with its digest, in much less time."""
        if (
            self.recipe.depends_only_on_image
            and not self.is_transcriber
            and not any(picture.crop or picture.text is not NO_TEXT for picture in pictures)
        ):
            return self.recipe.compute_image_fingerprints(digests)
        return list(map(self.compute_fingerprint, pictures, digests))

    def find_text_source(self, picture: PipelinePicture) -> Transcriber | None:
        """Return the transcriber whose lines the plugin receives, preferring a restricted one."""
        if self.is_transcriber:
            return None
        state = picture.text
        sources = [state.transcribers.get(name) for name in self.recipe.inputs.source_transcribers]
        if self.reads_transcription:
            sources.append(state.source)
        return min(filter(None, sources), key=lambda source: source.publish == "all", default=None)

    def _list_text_keys(self, picture: PipelinePicture, digest: int | None) -> list[str]:
        """Identify the text that the plugin receives. No key is added for text that is absent."""
        inputs = self.recipe.inputs
        state = picture.text
        keys: list[str | None] = []
        if inputs.reads_layout:
            keys.append(picture.alto or picture.text_stamp)
            if picture.alto and picture.has_unusable_alto:
                keys.append(_UNUSABLE_ALTO_KEY)
        if self.reads_transcription:
            keys.append(state.source_key)
        for name in inputs.source_transcribers:
            if picture.has_supplied_text(digest):
                keys.append(_SUPPLIED_TEXT_KEY)
            elif transcriber := state.transcribers.get(name):
                keys.append(str(transcriber.threshold))
        keys += (state.revisions.get(name) for name in inputs.ancestors)
        return [key for key in keys if key]
