"""Stores the findings of plugins with bulk inserts."""

import json
import time
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import astuple, dataclass
from itertools import count, repeat
from typing import Any

import numpy as np
from sqlalchemy import Connection, Table, delete, select, update

from limner.capabilities import Capability
from limner.sdk import Features, Finding, Link, Region, Skip, Tag, TagMatrix, Vector, VectorMatrix
from limner.sdk.matrices import BatchFindings
from limner.store.bulk import is_in_integers
from limner.store.database import bulk_insert_values, iter_chunks
from limner.store.findings import TABLES_KEYED_BY_PLUGIN
from limner.store.pipeline_pictures import PictureReference
from limner.store.recipes import Recipe, ensure_label_ids
from limner.store.regions import RegionWriter, find_images_with_regions
from limner.store.tables import decisions, features, links, pictures, results, tags, texts, vectors
from limner.store.text_shares import refresh_text_shares
from limner.store.text_verdicts import load_taken_down_boxes
from limner.store.text_words import encode_words
from limner.store.vector_spaces import activate_first_space
from limner.store.verdicts import restore_verdicts
from limner.text import replace_invalid_characters

_KEY_COLUMNS = ("picture_id", "plugin_id", "position")
_TAG_COLUMNS = (*_KEY_COLUMNS, "label_id", "score")
_RESULT_COLUMNS = ("picture_id", "plugin_id", "recipe_id", "fingerprint", "created_at", "skipped")
_COLUMNS_BY_TABLE = {
    vectors: ("picture_id", "recipe_id", "data"),
    tags: (*_TAG_COLUMNS, "box"),
    texts: (*_KEY_COLUMNS, "value", "language", "terms", "score", "box", "words", "number"),
    links: (*_KEY_COLUMNS, "target", "relation", "score"),
    features: (*_KEY_COLUMNS, "data"),
}


@dataclass(frozen=True, slots=True)
class PluginResult:
    """The findings of one plugin for one picture, with the fingerprint of their inputs."""

    picture: PictureReference
    fingerprint: int
    findings: Sequence[Finding]


def save_results(
    connection: Connection, recipe: Recipe, plugin_results: Sequence[PluginResult]
) -> None:
    """Replace one plugin's findings for these pictures."""
    writer = FindingWriter(connection)
    writer.replace_results(recipe, plugin_results)
    writer.finish_pictures()


class FindingWriter:
    """Replaces the findings of several plugins in one transaction. Call `finish_pictures` last."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._now = int(time.time())
        self._picture_ids: set[int] = set()
        # The images whose regions or transcriptions were replaced.
        self._remeasured_ids: set[int] = set()
        self._ids_with_text: set[int] = set()

    def replace_results(self, recipe: Recipe, plugin_results: Sequence[PluginResult]) -> None:
        """Call `replace_findings` with the fields of `plugin_results`."""
        self.replace_findings(
            recipe,
            [result.picture for result in plugin_results],
            [result.fingerprint for result in plugin_results],
            [result.findings for result in plugin_results],
        )

    def replace_findings(
        self,
        recipe: Recipe,
        references: Sequence[PictureReference],
        fingerprints: Sequence[int],
        findings: BatchFindings,
    ) -> None:
        """Replace the plugin's findings for these pictures. Vectors of other spaces are kept."""
        picture_ids = [picture.id for picture in references]
        self._picture_ids.update(picture_ids)
        ids_with_regions = self._delete_previous_findings(recipe, picture_ids)
        regions_by_id: dict[int, list[Region]] = {key: [] for key in ids_with_regions}
        skip_reasons: Iterable[str | None] = repeat(None)
        if isinstance(findings, VectorMatrix):
            blobs = map(bytes, findings.values.astype("<f2", copy=False))
            self._insert_rows(recipe, vectors, zip(picture_ids, repeat(recipe.id), blobs))
        elif isinstance(findings, TagMatrix):
            self._insert_tag_matrix(recipe, picture_ids, findings)
        else:
            skip_reasons = self._insert_lists(recipe, picture_ids, findings, regions_by_id)
        plugin_ids, recipe_ids = repeat(recipe.plugin_id), repeat(recipe.id)
        rows = zip(
            picture_ids, plugin_ids, recipe_ids, fingerprints, repeat(self._now), skip_reasons
        )
        bulk_insert_values(self._connection, results, _RESULT_COLUMNS, rows)
        if Capability.TRANSCRIPTION in recipe.capabilities:
            self._remeasured_ids.update(picture_ids)
        if regions_by_id:
            self._replace_regions(recipe, zip(references, fingerprints, strict=True), regions_by_id)

    def finish_pictures(self) -> None:
        """Apply the reviews to the new findings, and mark their pictures as enriched."""
        connection = self._connection
        query = select(decisions.c.picture_id).where(
            is_in_integers(decisions.c.picture_id, self._picture_ids)
        )
        affected_ids = set(connection.scalars(query.distinct()))
        if self._ids_with_text:
            affected_ids.update(load_taken_down_boxes(connection, self._ids_with_text))
        for chunk in iter_chunks(affected_ids):
            restore_verdicts(connection, chunk)
        refresh_text_shares(connection, self._remeasured_ids)
        statement = update(pictures).where(is_in_integers(pictures.c.id, self._picture_ids))
        connection.execute(statement.values(enriched_at=self._now))

    def _insert_rows(self, recipe: Recipe, table: Table, rows: Iterable[Sequence[Any]]) -> None:
        bulk_insert_values(self._connection, table, _COLUMNS_BY_TABLE[table], rows)
        if table is vectors:
            activate_first_space(self._connection, recipe)

    def _insert_tag_matrix(self, recipe: Recipe, picture_ids: list[int], matrix: TagMatrix) -> None:
        is_tag = np.arange(matrix.scores.shape[1]) < matrix.tag_counts[:, None]
        rows, positions = np.nonzero(is_tag)
        id_by_slug = ensure_label_ids(self._connection, recipe.plugin_id, matrix.slugs)
        label_ids = np.array([id_by_slug[slug] for slug in matrix.slugs], np.int64)
        values = zip(
            np.array(picture_ids)[rows].tolist(),
            repeat(recipe.plugin_id),
            positions.tolist(),
            label_ids[matrix.label_indexes[is_tag]].tolist(),
            matrix.scores[is_tag].tolist(),
        )
        bulk_insert_values(self._connection, tags, _TAG_COLUMNS, values)

    def _insert_lists(
        self,
        recipe: Recipe,
        picture_ids: Sequence[int],
        findings: Sequence[Sequence[Finding]],
        regions_by_id: dict[int, list[Region]],
    ) -> list[str | None]:
        """Insert `findings`, but add regions to `regions_by_id`. Return each skip reason."""
        slugs = {item.label for row in findings for item in row if isinstance(item, Tag)}
        label_ids = ensure_label_ids(self._connection, recipe.plugin_id, slugs) if slugs else {}
        rows_by_table: dict[Table, list[tuple[Any, ...]]] = defaultdict(list)
        skip_reasons: list[str | None] = [None] * len(picture_ids)
        for index, picture_id in enumerate(picture_ids):
            text_numbers = count(1)
            for position, finding in enumerate(findings[index]):
                if isinstance(finding, Vector):
                    data = finding.values.astype("<f2").tobytes()
                    rows_by_table[vectors].append((picture_id, recipe.id, data))
                elif isinstance(finding, Skip):
                    skip_reasons[index] = replace_invalid_characters(str(finding.reason))
                elif isinstance(finding, Region):
                    regions_by_id.setdefault(picture_id, []).append(finding)
                else:
                    table, values = _serialize_finding(finding, label_ids)
                    if table is texts:
                        values += (next(text_numbers),)
                        self._ids_with_text.add(picture_id)
                    rows_by_table[table].append((picture_id, recipe.plugin_id, position, *values))
        for table, rows in rows_by_table.items():
            self._insert_rows(recipe, table, rows)
        return skip_reasons

    def _replace_regions(
        self,
        recipe: Recipe,
        images: Iterable[tuple[PictureReference, int]],
        regions_by_id: dict[int, list[Region]],
    ) -> None:
        """Store the regions of `images`, which are given with their fingerprints."""
        writer = RegionWriter(self._connection, recipe)
        for image, fingerprint in images:
            if (regions := regions_by_id.get(image.id)) is not None:
                writer.replace_regions(image, fingerprint, regions)
                self._remeasured_ids.add(image.id)
        for region_recipe, region_results in writer.list_results():
            self.replace_findings(region_recipe, *zip(*region_results, strict=True))

    def _delete_previous_findings(self, recipe: Recipe, picture_ids: Sequence[int]) -> set[int]:
        """Delete the plugin's findings. Return the IDs of the images in which it found regions."""
        connection = self._connection
        query = select(results.c.picture_id).where(
            is_in_integers(results.c.picture_id, picture_ids)
        )
        analyzed_ids = connection.scalars(query.filter_by(plugin_id=recipe.plugin_id)).all()
        if not analyzed_ids:
            return set()
        for table in TABLES_KEYED_BY_PLUGIN:
            statement = delete(table).where(is_in_integers(table.c.picture_id, analyzed_ids))
            connection.execute(statement.filter_by(plugin_id=recipe.plugin_id))
        statement = delete(vectors).where(is_in_integers(vectors.c.picture_id, analyzed_ids))
        connection.execute(statement.filter_by(recipe_id=recipe.id))
        return find_images_with_regions(connection, recipe.plugin_id, analyzed_ids)


def _serialize_finding(finding: Any, label_ids: dict[str, int]) -> tuple[Table, tuple[Any, ...]]:
    """Return the table for `finding`, and the values of its columns after the key."""
    if isinstance(finding, Link):
        target = replace_invalid_characters(finding.target)
        return links, (target, finding.relation, finding.score)
    if isinstance(finding, Features):
        return features, (finding.data,)
    box = json.dumps(astuple(finding.box)) if finding.box else None
    if isinstance(finding, Tag):
        return tags, (label_ids[finding.label], finding.score, box)
    value = replace_invalid_characters(finding.value)
    terms = list(map(replace_invalid_characters, finding.terms))
    return texts, (
        value,
        finding.language,
        json.dumps(terms) if terms else None,
        finding.score,
        box,
        encode_words(finding.words, value),
    )
