"""The picture data that filters and facets need, as arrays indexed by picture ID."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from limner.text_coverage import TEXT_SHARE_DECIMALS

Mask = NDArray[np.bool_]
IntArray = NDArray[np.int32]

UNDATED = np.iinfo(np.int32).min
UNKNOWN_MEASURE = -1
TEXT_SHARE_FACTOR = 10**TEXT_SHARE_DECIMALS
ATTRIBUTE_NAMES = (
    *("manifest", "image", "year", "year_end"),
    *("width", "height", "text_share", "rights"),
)
"""`image` is the ID of the whole image. `text_share` is multiplied by TEXT_SHARE_FACTOR."""
TAG_DTYPE = np.dtype([("picture", "<i4"), ("label", "<i4"), ("score", "<f4")])
TAG_FIELDS = TAG_DTYPE.names or ()

_MAX_CACHED_TAG_MASKS = 32


@dataclass(frozen=True)
class ColumnUpdate:
    """The complete current state of the pictures `picture_ids`."""

    position: int
    picture_ids: IntArray
    attributes: NDArray[np.int64]
    """A row for each visible picture: its ID, then the values of ATTRIBUTE_NAMES."""
    flags: Mapping[str, NDArray[np.int64]]
    """The IDs of the pictures that have each flag."""
    tags: NDArray[np.void]
    rights: Sequence[str]


@dataclass(frozen=True)
class Columns:
    """An immutable snapshot, which a request can use while another thread builds the next."""

    position: int = 0
    """The change log position that the snapshot reflects."""
    attributes: IntArray = field(
        default_factory=lambda: np.zeros((len(ATTRIBUTE_NAMES), 0), np.int32)
    )
    flags: Mapping[str, Mask] = field(default_factory=dict)
    tags: Mapping[str, NDArray[Any]] = field(
        default_factory=lambda: {name: np.zeros(0, TAG_DTYPE[name]) for name in TAG_FIELDS}
    )
    """One array per TAG_FIELDS entry, with a row per picture and published label, by picture ID."""
    rights: Sequence[str] = ("",)
    """The rights statement for each value of the `rights` attribute."""
    _tag_masks: dict[int | None, Mask] = field(default_factory=dict, init=False, compare=False)

    def __len__(self) -> int:
        return int(self.attributes.shape[1])

    def __getitem__(self, attribute_name: str) -> IntArray:
        return np.asarray(self.attributes[ATTRIBUTE_NAMES.index(attribute_name)])

    def get_flag_mask(self, name: str) -> Mask:
        """Return the mask of the pictures with the flag `name`. The caller must not modify it."""
        return self.flags[name] if name in self.flags else np.zeros(len(self), bool)

    def compute_measure_mask(
        self, measure: str, compare: Callable[[Any, Any], Mask], value: float
    ) -> Mask:
        """Return the mask of the pictures whose `measure` is known and compares true to `value`."""
        is_known: Mask = self["height" if measure == "aspect" else measure] != UNKNOWN_MEASURE
        if measure == "aspect":
            with np.errstate(all="ignore"):
                return is_known & compare(self["width"] / self["height"], value)
        values = self[measure] / TEXT_SHARE_FACTOR if measure == "text_share" else self[measure]
        return is_known & compare(values, value)

    def compute_region_mask(self) -> Mask:
        """Return a mask in which a visible picture is true if it is a region."""
        is_region: Mask = self["image"] != np.arange(len(self), dtype=np.int32)
        return is_region

    def compute_tag_mask(self, label_id: int | None) -> Mask:
        """Return the read-only mask of the pictures on which the label is published."""
        mask = self._tag_masks.get(label_id)
        if mask is None:
            picture_ids, _ = self.get_tag_scores(label_id)
            mask = np.zeros(len(self), bool)
            mask[picture_ids] = True
            mask.flags.writeable = False
            if len(self._tag_masks) >= _MAX_CACHED_TAG_MASKS:
                self._tag_masks.clear()
            self._tag_masks[label_id] = mask
        return mask

    def get_tag_scores(self, label_id: int | None) -> tuple[IntArray, NDArray[np.float32]]:
        """Return the IDs of the pictures on which the label is published, and its scores."""
        rows = np.flatnonzero(self.tags["label"] == (label_id or 0))
        return self.tags["picture"].take(rows), self.tags["score"].take(rows)

    def count_labels(self, scope_mask: Mask) -> NDArray[np.intp]:
        """Count the pictures in `scope_mask` on which each label is published, by label ID."""
        if not scope_mask.any():
            return np.zeros(0, np.intp)
        # The pictures of one manifest usually have a short range of IDs.
        id_range = np.array([scope_mask.argmax(), len(self) - scope_mask[::-1].argmax()], np.int32)
        rows = slice(*self.tags["picture"].searchsorted(id_range))
        return np.bincount(self.tags["label"][rows][scope_mask.take(self.tags["picture"][rows])])

    def compute_periods(self, period_years: int) -> IntArray:
        """Return the first year of the period that contains each date range, or else UNDATED."""
        first_period = self["year"] // period_years
        last_period = self["year_end"] // period_years
        is_in_one_period = (first_period == last_period) & (self["year"] != UNDATED)
        return np.where(is_in_one_period, first_period * period_years, UNDATED)

    def apply_update(self, update: ColumnUpdate) -> "Columns":
        """Return a copy in which the pictures of `update` have their new state."""
        size = max(len(self), int(update.picture_ids.max(initial=0)) + 1)
        added_count = size - len(self)
        attributes = np.pad(self.attributes, ((0, 0), (0, added_count)))
        attributes[:, update.picture_ids] = 0
        visible_ids = update.attributes[:, 0]
        attributes[:, visible_ids] = update.attributes[:, 1:].T
        flags = {}
        for name in {*self.flags, *update.flags}:
            mask = np.pad(self.get_flag_mask(name), (0, added_count))
            mask[update.picture_ids] = False
            mask[update.flags.get(name, [])] = True
            flags[name] = mask
        return Columns(update.position, attributes, flags, self._merge_tags(update), update.rights)

    def _merge_tags(self, update: ColumnUpdate) -> Mapping[str, NDArray[Any]]:
        """Replace the tags of the updated pictures. Only the rows in their ID range are sorted."""
        changed_ids = update.picture_ids
        if not len(changed_ids):
            return self.tags
        tagged_ids = self.tags["picture"]
        id_range = np.array([changed_ids.min(), changed_ids.max() + 1], np.int32)
        start, end = tagged_ids.searchsorted(id_range)
        is_kept = ~np.isin(tagged_ids[start:end], changed_ids, kind="table")
        merged = {
            name: np.concatenate([values[start:end][is_kept], update.tags[name]])
            for name, values in self.tags.items()
        }
        order = np.argsort(merged["picture"], kind="stable")
        return {
            name: np.concatenate([values[:start], merged[name][order], values[end:]])
            for name, values in self.tags.items()
        }
