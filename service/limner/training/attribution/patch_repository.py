"""Reads the primary patch classifier's model and its stored patches, by page and by book."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeVar

from sqlalchemy import Connection, select

from limner.capabilities import DEFAULT_PROVIDERS, Capability
from limner.ml.attention_mil import AttentionMilModel, Bags
from limner.ml.trained_plugins import load_attention_model
from limner.sdk import Patches
from limner.sdk.arrays import deserialize_arrays
from limner.sdk.patches import UNKNOWN_SHOP
from limner.store import identifiers, models, providers
from limner.store.findings import load_patches
from limner.store.recipes import load_recipes
from limner.store.tables import (
    canvases,
    decisions,
    features,
    labels,
    manifests,
    pictures,
    plugins,
    recipes,
)
from limner.store.verdicts import load_verdicts
from limner.store.visibility import Audience, select_visible_pictures
from limner.training.attribution.schemas import Verdict, VerdictStatus
from limner.training.metadata_examples import extract_book_name

_Item = TypeVar("_Item")
_MAX_SHOPS_IN_VERDICT = 5
_MAX_PAGES_PER_VERDICT = 24


def get_classifier_name(connection: Connection) -> str:
    """Return the name of the primary patch classifier, or the default if none is registered."""
    capability = Capability.PATCH_CLASSIFICATION
    return providers.find_provider(connection, capability) or DEFAULT_PROVIDERS[capability]


def sample_evenly(items: Sequence[_Item], max_count: int) -> Sequence[_Item]:
    """Return at most `max_count` evenly spaced items."""
    return items[:: math.ceil(len(items) / max_count) or 1]


@dataclass
class BookPages:
    """A book and those of its pages that have patches."""

    id: str
    title: str
    pages: dict[int, str] = field(default_factory=dict)
    """The public UID of each page, by picture ID."""
    training_label: str | None = None

    def sample_pages(self, max_count: int) -> Sequence[int]:
        """Return the picture IDs of at most `max_count` evenly spaced pages."""
        return sample_evenly(list(self.pages), max_count)


class PatchRepository:
    """The stored data of the primary patch classifier, which need not be trained."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self.classifier_name = get_classifier_name(connection)
        self.version = models.get_active_version(connection, self.classifier_name)
        examples = models.load_used_examples(connection, self.version) if self.version else []
        self.training_examples = {example.picture_id: example for example in examples}

    @cached_property
    def model(self) -> AttentionMilModel | None:
        """The active model, or None if the classifier is untrained."""
        if not self.version:
            return None
        weights = models.load_weights(self._connection, self.version.id)
        return load_attention_model(deserialize_arrays(weights))

    @cached_property
    def _patch_plugin_name(self) -> str | None:
        """The plugin that supplies the patches, or None if the classifier has never run."""
        if self.version:
            return next(iter(self.version.card.built_on))
        recipe_id = self._connection.scalar(
            select(recipes.c.id)
            .join_from(recipes, plugins)
            .where(plugins.c.name == self.classifier_name)
            .order_by(recipes.c.id.desc())
            .limit(1)
        )
        if recipe_id is None:
            return None
        (recipe,) = load_recipes(self._connection, [recipe_id])
        return next(iter(recipe.inputs.upstream), None)

    def load_patches(self, picture_ids: Sequence[int]) -> dict[int, Patches]:
        """Return patches by picture ID, omitting pages that have none."""
        if self._patch_plugin_name is None:
            return {}
        return load_patches(self._connection, self._patch_plugin_name, picture_ids)

    def list_books(self, picture_ids: Sequence[int] | None = None) -> list[BookPages]:
        """Group the pages that have patches into books, optionally only those in `picture_ids`.

        A book is a manifest or a directory, unless a labels file or a `book` field names another.
        """
        stored_patches = (
            select(features.c.position)
            .join(plugins)
            .where(
                plugins.c.name == self._patch_plugin_name, features.c.picture_id == pictures.c.id
            )
        )
        query = select_visible_pictures(
            Audience.STAFF,
            pictures.c.id,
            pictures.c.uid,
            canvases.c.metadata,
            canvases.c.private_metadata,
            manifests.c.uid.label("manifest_uid"),
            manifests.c.label.label("manifest_title"),
        ).where(stored_patches.exists())
        if picture_ids is not None:
            query = query.where(pictures.c.id.in_(picture_ids))
        books: dict[str, BookPages] = {}
        for row in self._connection.execute(query.order_by(pictures.c.id)):
            example = self.training_examples.get(row.id)
            name = example.book if example else None
            if not name:
                name = extract_book_name([*(row.metadata or ()), *(row.private_metadata or ())])
            book_id = identifiers.compute_uid(name.casefold()) if name else row.manifest_uid
            book = books.setdefault(book_id, BookPages(book_id, name or row.manifest_title))
            book.pages[row.id] = row.uid
            if example:
                book.training_label = min(example.positive_labels)
        return list(books.values())

    def load_book_bags(self, book: BookPages) -> Bags:
        """Return the patch vectors of the pages from which `book` is attributed."""
        pages = self.load_patches(book.sample_pages(_MAX_PAGES_PER_VERDICT))
        return [patches.vectors for patches in pages.values()]

    def predict_verdict(self, pages: Bags, picture_id: int | None = None) -> Verdict | None:
        """Attribute one or more pages together. Return None if the classifier is untrained.

        The reviews of the page `picture_id` take precedence over the model.
        """
        if not (self.model and self.version):
            return None
        known_probabilities = self.model.predict_probabilities(pages).tolist()
        probabilities = dict(zip(self.version.card.examples, known_probabilities, strict=True))
        likeliest_shop = max(probabilities, key=probabilities.__getitem__)
        probabilities[UNKNOWN_SHOP] = max(0, 1 - sum(known_probabilities))
        ranked_shops = sorted(probabilities, key=lambda shop: -probabilities[shop])
        reviews = {} if picture_id is None else self._load_reviews(picture_id)
        shop = next(filter(reviews.get, [*ranked_shops, *reviews]), ranked_shops[0])
        confidence = probabilities.get(shop, 0)
        threshold = self._load_threshold(
            likeliest_shop if shop == UNKNOWN_SHOP else shop, self.version.card.vocabulary.threshold
        )
        status: VerdictStatus = "unattributed"
        if shop in reviews:
            status = "accepted" if reviews[shop] else "rejected"
        elif shop != UNKNOWN_SHOP and confidence >= threshold:
            status = "suggested"
        return Verdict(
            status=status,
            shop=shop,
            confidence=round(confidence, 4),
            threshold=threshold,
            shops={
                slug: round(probabilities[slug], 4) for slug in ranked_shops[:_MAX_SHOPS_IN_VERDICT]
            },
        )

    def _load_threshold(self, shop: str, default: float) -> float:
        """Return the threshold of the stated precision of `shop`, or else that of the policy."""
        is_shop = (labels.c.plugin_id == plugins.c.id) & (labels.c.slug == shop)
        query = select(labels.c.vouched_from, labels.c.threshold, plugins.c.threshold)
        query = query.select_from(plugins.outerjoin(labels, is_shop))
        # An imported model has no rows until it has run.
        row = self._connection.execute(query.where(plugins.c.name == self.classifier_name)).first()
        stated_threshold, label_threshold, plugin_threshold = row or (None, None, default)
        if stated_threshold is not None:
            return float(stated_threshold)
        return float(max(plugin_threshold, label_threshold or 0))

    def _load_reviews(self, picture_id: int) -> dict[str, bool]:
        """Return whether a reviewer accepted or rejected each shop for the page, by slug."""
        query = select(labels.c.id, labels.c.slug).join(plugins)
        query = query.where(plugins.c.name == self.classifier_name, labels.c.slug != UNKNOWN_SHOP)
        slugs_by_id = dict(self._connection.execute(query).all())
        verdicts = load_verdicts(self._connection, decisions.c.picture_id == picture_id)
        return {
            slugs_by_id[label_id]: is_accepted
            for (_, label_id), is_accepted in verdicts.items()
            if label_id in slugs_by_id
        }
