"""Fills a store under the real encoder's recipe, with synthetic vectors and no images."""

import numpy as np
from sqlalchemy import update

from limner.iiif.model import Canvas, Manifest, Painting, RemoteImage
from limner.sdk import Vector
from limner.store import catalogue, change_log, recipes, tables
from limner.store.database import iter_chunks
from limner.store.finding_writer import PluginResult, save_results
from limner.store.pipeline_pictures import load_pictures_by_canvas
from limner.store.rule_changes import add_source_rules

VECTOR_DIMENSIONS = 768
HOST = "https://library.test"


def generate_class_vectors(classes, seed=0, noise_scale=1.0):
    """Return a vector for each class number, with similarities like those of real pictures."""
    shared_component, *centres = np.random.default_rng(99).normal(
        size=(max(classes) + 2, VECTOR_DIMENSIONS)
    )
    noise = np.random.default_rng(seed).normal(size=(len(classes), VECTOR_DIMENSIONS))
    vectors = 1.5 * shared_component + 0.7 * np.array(centres)[classes] + noise_scale * noise
    return (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype(np.float32)


def add_manifest(application, name, vectors, *, metadata=(), public=True):
    """Store a manifest with `metadata` and a canvas per vector. Return the canvas URLs."""
    url = f"{HOST}/{name}"
    canvases = [
        Canvas(
            str(index),
            f"{url}/{index}",
            f"{name} {index}",
            [Painting(RemoteImage(f"{url}/{index}.jpg"))],
            (100, 100),
        )
        for index in range(len(vectors))
    ]
    listing = catalogue.ManifestListing("url", url, Manifest(url, 3, name, canvases, metadata))
    encoder = application.registry.select_plugins(["embedding"]).plugins["embedding"]
    with application.database.write() as connection:
        recipe = recipes.register_plugin(connection, encoder)
        add_source_rules(connection, "publish", [url] if public else [], "test")
        manifest = catalogue.save_manifest(connection, listing)
        for chunk in iter_chunks(enumerate(canvases)):
            canvas_ids = catalogue.save_canvases(connection, manifest, chunk)
            image_key = tables.pictures.c.image_key
            update_query = update(tables.pictures).where(
                tables.pictures.c.canvas_id.in_(canvas_ids)
            )
            connection.execute(update_query.values(digest=image_key, digest_key=image_key))
            pictures_by_canvas = load_pictures_by_canvas(
                connection, canvas_ids, with_metadata=False
            )
            results = [
                PluginResult(
                    picture,
                    recipe.compute_result_fingerprint(picture.digest, None, None),
                    [Vector(vectors[index])],
                )
                for (index, _), (picture,) in zip(chunk, pictures_by_canvas.values(), strict=True)
            ]
            save_results(connection, recipe, results)
            change_log.mark_canvases_changed(connection, canvas_ids)
    return [canvas.id for canvas in canvases]
