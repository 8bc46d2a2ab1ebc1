"""Builds a store of any size from the vectors of a small store of real pictures (the seeds).

Each picture's vector is a seed's, mixed with a second seed's and with noise. The real classifiers
tag it, and its cached image is that of its first seed. Manifests have 1 to 1,000 canvases, belong
to collections, and are parsed by the real reader. One manifest in ten is not public.
"""

import json

import numpy as np
from sqlalchemy import select, update

from limner.defaults import DEFAULT_ENCODER, DEFAULT_PLUGINS
from limner.iiif.reader import read_document
from limner.images.cache import CacheEntry
from limner.images.decode import encode_jpeg
from limner.pipeline.executor import PluginExecutor
from limner.publish.images import open_picture
from limner.sdk import Batch, PictureInfo, Pixels, Vector, unit
from limner.store import (
    catalogue,
    change_log,
    manifest_checksums,
    recipes,
    source_registry,
    tables,
    vector_spaces,
)
from limner.store.database import iter_chunks
from limner.store.finding_writer import PluginResult, save_results
from limner.store.jobs import JobRequest
from limner.store.pipeline_pictures import load_pictures_by_canvas
from limner.store.records import iter_records, load_vectors
from limner.store.rule_changes import add_source_rules
from limner.store.visibility import Audience
from tests.support.iiif_server import FakeIiifServer

HOST = "https://library.test"
CITIES = ["Antwerp", "Basel", "Cologne", "Delft", "Edinburgh", "Florence", "Ghent", "Hamburg"]

_PRESENTATION_CONTEXT = "http://iiif.io/api/presentation/3/context.json"
_RIGHTS_URLS = [
    "http://creativecommons.org/publicdomain/mark/1.0/",
    "http://creativecommons.org/licenses/by/4.0/",
    "http://rightsstatements.org/vocab/InC/1.0/",
]
_MANIFESTS_PER_COLLECTION = 200
_MAX_CANVASES_PER_MANIFEST = 1000
_ENRICHMENT_BATCH_SIZE = 4000
_CANVAS_TO_IMAGE_SCALE = 10
_SECOND_SEED_WEIGHT = 0.4
_NOISE_WEIGHT = 0.3
_RULE_AUTHOR = "benchmark"


def populate_store(application, seed_application, picture_count):
    """Add `picture_count` enriched pictures, derived from those of `seed_application`."""
    builder = _StoreBuilder(application, seed_application)
    numbered_counts = enumerate(generate_canvas_counts(picture_count))
    for chunk in iter_chunks(numbered_counts, _MANIFESTS_PER_COLLECTION):
        with application.database.write() as connection:
            builder.add_collection(connection, dict(chunk))


def start_source_server(application):
    """Start a loopback server with the stored manifests and collections. The caller closes it."""
    server = FakeIiifServer()
    columns = tables.manifests.c
    query = select(columns.id, columns.location).where(columns.location.startswith(HOST))
    with application.database.read() as connection:
        for manifest_id, location in connection.execute(query).all():
            content = catalogue.load_document(connection, manifest_id)
            server.add_file(location.removeprefix(HOST), content)
    return server


def generate_canvas_counts(picture_count):
    """Return each manifest's canvas count: 1,000 for the first if possible, with a median of 40."""
    generator = np.random.default_rng(0)
    if picture_count > _MAX_CANVASES_PER_MANIFEST:
        canvas_counts = [_MAX_CANVASES_PER_MANIFEST]
    else:
        canvas_counts = [picture_count // 2]
    remaining_count = picture_count - canvas_counts[0]
    while remaining_count:
        random_count = int(1 + generator.lognormal(3.7, 1.4))
        canvas_counts.append(min(remaining_count, _MAX_CANVASES_PER_MANIFEST, random_count))
        remaining_count -= canvas_counts[-1]
    return canvas_counts


def build_manifest_url(manifest_index):
    """Return the URL of a generated manifest. Index 0 is the largest one."""
    return f"{HOST}/book/{manifest_index}"


class _StoreBuilder:
    """Writes collections of enriched pictures directly to the store, without running a job."""

    def __init__(self, application, seed_application):
        self._cache = application.cache
        self._seed_vectors, self._canvas_sizes = _import_seeds(seed_application, application.cache)
        self._generator = np.random.default_rng(1)
        self._plugins = application.registry.select_plugins(DEFAULT_PLUGINS).plugins
        self._executor = PluginExecutor("cpu")
        with application.database.write() as connection:
            self._recipes = {
                name: recipes.register_plugin(connection, plugin)
                for name, plugin in self._plugins.items()
            }

    def add_collection(self, connection, canvas_counts):
        """Store a collection. `canvas_counts` maps each manifest's index to its canvas count."""
        collection = build_collection(list(canvas_counts))
        save_collection(connection, collection)
        seed_indices = self._generator.integers(
            len(self._seed_vectors), size=sum(canvas_counts.values())
        )
        canvas_ids = []
        for manifest_index, canvas_count in canvas_counts.items():
            offset = len(canvas_ids)
            canvas_sizes = [
                self._canvas_sizes[index] for index in seed_indices[offset : offset + canvas_count]
            ]
            manifest = build_manifest(manifest_index, canvas_sizes)
            is_public = manifest_index % 10 != 9
            canvas_ids += save_manifest(connection, manifest, collection["id"], is_public)
        for offset in range(0, len(canvas_ids), _ENRICHMENT_BATCH_SIZE):
            rows = slice(offset, offset + _ENRICHMENT_BATCH_SIZE)
            self._enrich_canvases(connection, canvas_ids[rows], seed_indices[rows])

    def _enrich_canvases(self, connection, canvas_ids, seed_indices):
        pictures = mark_pictures_fetched(connection, canvas_ids)
        outputs = {DEFAULT_ENCODER: [[Vector(row)] for row in self._mix_vectors(seed_indices)]}
        batch = Batch([PictureInfo(picture.uid) for picture in pictures], outputs=outputs)
        for name, recipe in self._recipes.items():
            if name in outputs:
                batch_findings = outputs[name]
            else:
                batch_findings = self._executor.run_plugin(self._plugins[name], batch)
            results = [
                PluginResult(
                    picture, recipe.compute_result_fingerprint(picture.digest, None, None), findings
                )
                for picture, findings in zip(pictures, batch_findings, strict=True)
            ]
            save_results(connection, recipe, results)
        cache_entries = [
            CacheEntry(
                picture.id,
                picture.image_key,
                longest=0,
                shortest=224,
                name=_format_cache_name(seed_index),
                bytes=0,
            )
            for picture, seed_index in zip(pictures, seed_indices.tolist(), strict=True)
        ]
        self._cache.save_entries(connection, cache_entries)
        change_log.mark_canvases_changed(connection, canvas_ids)

    def _mix_vectors(self, seed_indices):
        """Return a unit vector near each of the given seeds."""
        seed_count, dimensions = self._seed_vectors.shape
        second_indices = self._generator.integers(seed_count, size=len(seed_indices))
        noise = self._generator.standard_normal((len(seed_indices), dimensions), np.float32)
        return unit(
            self._seed_vectors[seed_indices]
            + _SECOND_SEED_WEIGHT * self._seed_vectors[second_indices]
            + _NOISE_WEIGHT * unit(noise)
        )


def _import_seeds(seed_application, cache):
    """Copy the seeds' images into `cache`. Return their vectors and their canvas sizes."""
    database = seed_application.database
    records = list(iter_records(database, Audience.STAFF))
    with database.read() as connection:
        space = vector_spaces.get_active_space(connection, DEFAULT_ENCODER)
        vectors_by_id = load_vectors(connection, space.id, [record.id for record in records])
    records = [record for record in records if record.id in vectors_by_id]
    canvas_sizes = []
    for seed_index, record in enumerate(records):
        image = open_picture(database, seed_application.cache, record, Pixels(longest_side=340))
        cache.storage.write(_format_cache_name(seed_index), encode_jpeg(image, 85))
        canvas_sizes.append(
            (_CANVAS_TO_IMAGE_SCALE * image.width, _CANVAS_TO_IMAGE_SCALE * image.height)
        )
    return np.stack([vectors_by_id[record.id] for record in records]), canvas_sizes


def _format_cache_name(seed_index):
    return f"{seed_index:020x}"


def mark_pictures_fetched(connection, canvas_ids):
    """Give the picture of each canvas a digest, as a download would, and return the pictures."""
    columns = tables.pictures.c
    statement = update(tables.pictures).where(columns.canvas_id.in_(canvas_ids))
    connection.execute(statement.values(digest=columns.image_key, digest_key=columns.image_key))
    pictures_by_canvas = load_pictures_by_canvas(connection, canvas_ids, with_metadata=False)
    return [picture for (picture,) in pictures_by_canvas.values()]


def save_collection(connection, document):
    """Store a collection as a published source."""
    url = document["id"]
    description = read_document(document).description
    listing = catalogue.ManifestListing(
        "collection", url, description, json.dumps(document).encode(), ancestor_urls=[url]
    )
    source_registry.save_sources(connection, JobRequest([url], DEFAULT_PLUGINS))
    add_source_rules(connection, "publish", [url], _RULE_AUTHOR)
    catalogue.save_manifest(connection, listing)


def save_manifest(connection, document, collection_url, is_public):
    """Store a manifest with its canvases and checksum, and return the canvas IDs."""
    manifest = read_document(document)
    content = json.dumps(document).encode()
    listing = catalogue.ManifestListing(
        "url", document["id"], manifest, content, ancestor_urls=[collection_url]
    )
    if not is_public:
        add_source_rules(connection, "unpublish", [listing.location], _RULE_AUTHOR)
    manifest_id, manifest_uid = catalogue.save_manifest(connection, listing)
    canvas_ids = catalogue.save_canvases(
        connection, (manifest_id, manifest_uid), list(enumerate(manifest.canvases))
    )
    stored_content = catalogue.load_document(connection, manifest_id)
    checksum = manifest_checksums.compute_checksum(stored_content, "en", manifest.canvases)
    manifest_checksums.save_checksum(connection, manifest_id, checksum)
    return canvas_ids


def build_collection(manifest_indices):
    """Build the document of a collection of generated manifests."""
    first_index = manifest_indices[0]
    members = [{"id": build_manifest_url(index), "type": "Manifest"} for index in manifest_indices]
    return {
        "@context": _PRESENTATION_CONTEXT,
        "id": f"{HOST}/collection/{first_index}",
        "type": "Collection",
        "items": members,
        "label": {"en": [f"Albums from {first_index} on"]},
    }


def build_manifest(manifest_index, canvas_sizes):
    """Build the document of a manifest, with a canvas for each of `canvas_sizes`."""
    generator = np.random.default_rng(manifest_index)
    url = build_manifest_url(manifest_index)
    year = int(1960 - generator.gamma(2, 35))
    # Half of the manifests have a year, a quarter a decade, and a quarter no date.
    date_variants = [str(year), str(year), f"{year // 10}0s", "n.d."]
    metadata = {
        "Date": date_variants[manifest_index % len(date_variants)],
        "Place": CITIES[generator.integers(len(CITIES))],
    }
    return {
        "@context": _PRESENTATION_CONTEXT,
        "id": url,
        "type": "Manifest",
        "label": {"en": [f"Album {manifest_index}"]},
        "rights": _RIGHTS_URLS[manifest_index % len(_RIGHTS_URLS)],
        "metadata": [
            {"label": {"en": [label]}, "value": {"en": [value]}}
            for label, value in metadata.items()
        ],
        "items": [_build_canvas(url, index, *size) for index, size in enumerate(canvas_sizes)],
    }


def _build_canvas(manifest_url, canvas_index, width, height):
    canvas_url = f"{manifest_url}/canvas/{canvas_index}"
    service_url = f"{manifest_url}/image/{canvas_index}"
    image = {
        "id": f"{service_url}/full/max/0/default.jpg",
        "type": "Image",
        "service": [{"id": service_url, "type": "ImageService3", "profile": "level1"}],
        "width": width,
        "height": height,
    }
    painting = {"type": "Annotation", "motivation": "painting", "target": canvas_url, "body": image}
    return {
        "id": canvas_url,
        "width": width,
        "height": height,
        "type": "Canvas",
        "label": {"none": [f"Plate {canvas_index + 1}"]},
        "items": [{"type": "AnnotationPage", "items": [painting]}],
    }
