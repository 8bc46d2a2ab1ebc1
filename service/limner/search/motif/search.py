"""Motif search: the inverted index returns candidate images, and the matcher verifies them.

The matcher is the primary plugin that implements `MotifMatcher`. The index is a local directory,
whichever backend serves the other searches.
"""

import logging
import math
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO
from urllib.parse import quote

import numpy as np
from PIL.Image import Image, Resampling
from sqlalchemy import Connection

from limner.capabilities import DEFAULT_PROVIDERS, Capability
from limner.errors import NextStep, PluginError, SourceError, UsageError
from limner.iiif.image_requests import MinimumSize
from limner.iiif.values import Rect, parse_rect
from limner.images.source_images import decode_source
from limner.registry import Registry
from limner.sdk import Box, Match, Motif, MotifMatcher, Pixels
from limner.sdk.findings import FULL_IMAGE_BOX
from limner.sdk.validation import get_pixels_need
from limner.search.backends.base import SearchScope, translate_index_errors
from limner.search.motif.index import MotifIndex
from limner.store.database import Database, iter_chunks
from limner.store.keypoints import KeypointStore
from limner.store.providers import find_provider, list_providers
from limner.store.records import PictureRecord, find_record

log = logging.getLogger(__name__)


_MAX_CONSECUTIVE_FAILURES = 40
"""Verification stops after this many candidates in a row have not matched."""
_FEATURE_BATCH_SIZE = 20
# The search depth is rounded up to a multiple, so that the order is the same for every page.
_DEPTH_STEP = 100


@dataclass(frozen=True)
class PictureCrop:
    """A stored picture, or a box on it in canvas coordinates."""

    picture_uid: str
    box: Rect | None = None


@dataclass(frozen=True)
class MatcherPlugin:
    """A motif matcher, with access to the features that its current version has stored."""

    name: str
    matcher: MotifMatcher
    store: KeypointStore
    input_size: Pixels | None


class MotifSearch:
    """Searches for motifs, and keeps the inverted index up to date."""

    def __init__(self, database: Database, registry: Registry, index_directory: Path) -> None:
        self._database = database
        self._registry = registry
        self._index_directory = index_directory
        self._plugins: dict[str, MatcherPlugin] = {}

    def search_motif(
        self, scope: SearchScope, motif: PictureCrop | Image, count: int
    ) -> list[tuple[int, Match]]:
        """Return the IDs and matches of up to `count` images that contain `motif`, best first.

        The image that a `PictureCrop` comes from is excluded.
        """
        plugin = self.require_plugin(scope.connection)
        variants, source_image_id = _build_variants(scope, plugin, motif)
        depth = math.ceil(count / _DEPTH_STEP) * _DEPTH_STEP
        return self.find_matches(scope, plugin, variants, source_image_id, depth)[:count]

    def match_picture(
        self, scope: SearchScope, motif: PictureCrop | Image, page: PictureRecord
    ) -> Match | None:
        """Return the best match of `motif` in the image of `page`, without using the index."""
        plugin = self.require_plugin(scope.connection)
        variants, _ = _build_variants(scope, plugin, motif)
        rows = plugin.store.iter_features(scope.connection, [page.image_owner_id])
        matches = (variant.find_match(features) for _, features in rows for variant in variants)
        return max(filter(None, matches), key=lambda match: match.inliers, default=None)

    def find_matches(
        self,
        scope: SearchScope,
        plugin: MatcherPlugin,
        variants: Sequence[Motif],
        excluded_image_id: int | None,
        max_count: int,
    ) -> list[tuple[int, Match]]:
        """Verify candidates in order of votes. Return each image's best match, most inliers first.

        `variants` are the forms of one motif, such as the original and its mirror image.
        """
        best_matches: dict[int, Match] = {}
        failure_count = 0
        candidates = self._iter_candidates(scope, plugin, variants, excluded_image_id)
        for image_id, variant, features in candidates:
            match = variant.find_match(features)
            if match is None:
                failure_count += 1
            else:
                failure_count = 0
                if image_id not in best_matches or match.inliers > best_matches[image_id].inliers:
                    best_matches[image_id] = match
            if failure_count == _MAX_CONSECUTIVE_FAILURES or len(best_matches) == max_count:
                break
        return sorted(best_matches.items(), key=lambda item: (-item[1].inliers, item[0]))

    def read_query_image(self, file: IO[bytes], box: Rect | None) -> Image:
        """Decode an uploaded motif at the matcher's input size. `box` is in the file's pixels."""
        input_size = self.get_input_size()
        try:
            crop = None
            if box:
                width, height = decode_source(file, MinimumSize()).full_size
                crop = _convert_to_relative_box((0, 0, width, height), box)
            image = decode_source(file, MinimumSize.from_pixels([input_size]), crop).image
        except SourceError as error:
            raise UsageError(f"Cannot read the motif: {error}") from error
        return image.resize(input_size.compute_size(*image.size), Resampling.LANCZOS)

    def get_input_size(self) -> Pixels:
        """Return the size of the images that the matcher analyzes."""
        with self._database.read() as connection:
            plugin = self.require_plugin(connection)
        if plugin.input_size is None:
            raise PluginError(
                f"The plugin {plugin.name} cannot read images: its `needs` has no `Pixels`."
            )
        return plugin.input_size

    def has_run(self) -> bool:
        """Return whether any motif matcher is registered, without importing it."""
        with self._database.read() as connection:
            return find_provider(connection, Capability.MOTIF_MATCHING) is not None

    def apply_changes(self) -> None:
        """Update the index of the primary matcher, if there is one."""
        with self._database.read() as connection:
            name = find_provider(connection, Capability.MOTIF_MATCHING)
            if name is None:
                return
            if name in self._plugins or name in self._registry.names:
                self._update_index(connection, self._get_plugin(name))
                return
        # An index that cannot be updated would keep the postings of pictures that are taken down.
        log.info("Motif search is unavailable: the plugin %s is not installed", name)
        self.reset_index()

    def reset_index(self) -> None:
        """Delete the indexes of all matchers."""
        with self._database.read() as connection:
            self._delete_indexes(connection)

    def require_plugin(self, connection: Connection) -> MatcherPlugin:
        """Return the primary matcher. Raise `UsageError` if its current version has not run."""
        name = find_provider(connection, Capability.MOTIF_MATCHING)
        if name is None:
            name = DEFAULT_PROVIDERS[Capability.MOTIF_MATCHING]
        else:
            plugin = self._get_plugin(name)
            if plugin.store.has_run(connection):
                return plugin
        raise UsageError(
            f"No picture has been indexed by this version of the plugin {name}.",
            next_step=NextStep("apply_plugin", name),
        )

    def _get_plugin(self, name: str) -> MatcherPlugin:
        if name not in self._plugins:
            plugin = self._registry.create_plugin(name)
            codebook_digest = plugin.weights.digest if plugin.weights else None
            store = KeypointStore(name, plugin.version, codebook_digest)
            input_size = get_pixels_need(plugin)
            if not isinstance(plugin, MotifMatcher):
                raise PluginError(f"The plugin {name} does not implement MotifMatcher.")
            self._plugins[name] = MatcherPlugin(name, plugin, store, input_size)
        return self._plugins[name]

    def _iter_candidates(
        self,
        scope: SearchScope,
        plugin: MatcherPlugin,
        variants: Sequence[Motif],
        excluded_image_id: int | None,
    ) -> Iterator[tuple[int, Motif, bytes]]:
        """Yield the image ID, the variant and the stored features of each candidate in scope."""
        with translate_index_errors(self._index_directory / plugin.name):
            candidates = self._update_index(scope.connection, plugin).iter_candidates(variants)
            for batch in iter_chunks(candidates, _FEATURE_BATCH_SIZE):
                image_ids = {image_id for image_id, _ in batch} - {excluded_image_id}
                allowed_ids = scope.filter_ids(image_ids)
                features_by_id = dict(plugin.store.iter_features(scope.connection, allowed_ids))
                for image_id, variant in batch:
                    if image_id in features_by_id:
                        yield image_id, variant, features_by_id[image_id]

    def _update_index(self, connection: Connection, plugin: MatcherPlugin) -> MotifIndex:
        """Apply pending changes to the index of `plugin`, and return it."""
        plugin_directory = self._index_directory / plugin.name
        version = quote(plugin.store.version, safe="")
        directory = plugin_directory / f"{version}-{(plugin.store.codebook_digest or '')[:12]}"
        index = MotifIndex(directory, plugin.matcher, plugin.store)
        with translate_index_errors(plugin_directory):
            index.apply_changes(connection)
        # The index of another matcher, version or codebook would never receive a take-down.
        self._delete_indexes(connection, keep=directory)
        return index

    def _delete_indexes(self, connection: Connection, *, keep: Path | None = None) -> None:
        for name in list_providers(connection, Capability.MOTIF_MATCHING):
            for directory in set((self._index_directory / name).glob("*")) - {keep}:
                shutil.rmtree(directory, ignore_errors=True)


def parse_box(text: str | None) -> Rect | None:
    """Parse a `box` parameter of the form `x,y,width,height`. An empty value gives None."""
    if not text:
        return None
    box = parse_rect(text, None)
    if box is None:
        raise UsageError(
            f"`box` must be x,y,width,height in pixels, as in 300,150,250,400, got {text[:100]!r}."
        )
    return box


def compute_relative_box(record: PictureRecord, canvas_box: Rect | None) -> Box:
    """Convert `canvas_box` to fractions of the picture's image. None selects the picture itself."""
    if canvas_box is None:
        return record.crop or FULL_IMAGE_BOX
    return _convert_to_relative_box(record.image_area or (0, 0, 1, 1), canvas_box)


def _build_variants(
    scope: SearchScope, plugin: MatcherPlugin, motif: PictureCrop | Image
) -> tuple[Sequence[Motif], int | None]:
    """Return the variants of `motif`, and the ID of the stored image that it comes from, if any."""
    if not isinstance(motif, PictureCrop):
        return plugin.matcher.build_motifs_from_image(np.asarray(motif)), None
    record = find_record(scope.connection, scope.audience, motif.picture_uid)
    image_id = record.image_owner_id
    features = dict(plugin.store.iter_features(scope.connection, [image_id])).get(image_id)
    if features is None:
        raise UsageError(
            f"Nothing can match: picture {record.uid} has no indexed artwork. It is blank or "
            f"only text, or has not been enriched with {plugin.name}."
        )
    box = compute_relative_box(record, motif.box)
    return plugin.matcher.build_motifs_from_box(features, box), image_id


def _convert_to_relative_box(area: Rect, box: Rect) -> Box:
    """Convert `box` to fractions of `area`. Both are in the same coordinates."""
    left, top, width, height = area
    box_left, box_top, box_width, box_height = box
    x = box_left - left
    y = box_top - top
    try:
        return Box.from_corners(x, y, x + box_width, y + box_height, width=width, height=height)
    except ValueError:
        raise UsageError(
            f"`box` {','.join(map(str, box))} lies outside the picture, which covers "
            f"{left},{top},{width},{height}. The format is x,y,width,height."
        ) from None
