"""Checks the reader on real manifests, and Limner's output against the Presentation 3 schema.

The directory has `manifests`, `collections`, `info`, `expected.tsv` and `schema/iiif_3_0.json`.
No URL in these files is requested, because the plugin that runs on them needs no pixels, and
manifests with parts given by reference are not enriched.
"""

import argparse
import csv
import json
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import jsonschema

from limner.http.client import Download
from limner.iiif.collection_members import iter_members
from limner.iiif.image_requests import MinimumSize, list_tiled_requests
from limner.iiif.reader import read_document
from limner.iiif.service import read_service
from limner.iiif.values import parse_json
from limner.sources.referenced_parts import ManifestAssembler
from tests.support.iiif_server import FakeIiifServer, create_image
from tests.support.limner import STAFF_HEADERS, TEST_PLUGIN_DIRECTORY, LimnerHarness


def check_manifest_reading(data_directory):
    """Print how many manifests are parsed as `expected.tsv` describes, and how many have a year."""
    with (data_directory / "expected.tsv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    correct_count = 0
    dated_count = 0
    for row in rows:
        document = _load_json(data_directory / "manifests" / row["file"])
        if isinstance(document.get("sequences"), list):
            # `expected.tsv` counts only the first sequence.
            del document["sequences"][1:]
        canvases = read_document(document).canvases
        expected = (
            int(row["canvases"]),
            int(row["canvases_with_image"]),
            row["first_image_canvas_id"],
            row["first_image_service_id"].rstrip("/"),
        )
        if _summarize_canvases(canvases) == expected:
            correct_count += 1
        if any(canvas.years for canvas in canvases):
            dated_count += 1
    print(
        f"manifests parsed as expected: {correct_count} of {len(rows)}; with a year: {dated_count}"
    )


def check_collection_reading(data_directory):
    """Print how many collections have members or pages."""
    paths = list((data_directory / "collections").iterdir())
    nonempty_count = sum(1 for path in paths if any(iter_members(_load_json(path), "", "")))
    print(f"collections with members or pages: {nonempty_count} of {len(paths)}")


def check_service_reading(data_directory):
    """Print how many `info.json` files yield an image request."""
    paths = list((data_directory / "info").iterdir())
    services = [read_service(_load_json(path), "id") for path in paths]
    usable_count = sum(
        1 for service in services if list_tiled_requests(service, None, MinimumSize(0, 224))
    )
    print(f"image services that yield a request: {usable_count} of {len(paths)}")


def check_enriched_manifests(limner, validator, data_directory):
    """Print how many of the valid real manifests are still valid after enrichment."""
    limner.update_settings(plugins__title__publish="all")
    paths = [path for path in (data_directory / "manifests").iterdir() if not _has_references(path)]
    job = limner.enrich_sources(*paths, plugins="title", public=True)
    client = limner.create_client()
    valid_count = 0
    still_valid_count = 0
    for manifest in client.get("/api/v1/manifests?limit=1000", headers=STAFF_HEADERS).json["items"]:
        enriched_document = client.get(manifest["enriched"]).json
        if validator.is_valid(_load_json(Path(manifest["source"]))):
            valid_count += 1
            if validator.is_valid(enriched_document):
                still_valid_count += 1
    print(f"job: {job.counts}")
    print(f"valid manifests that stay valid when enriched: {still_valid_count} of {valid_count}")


def check_generated_documents(limner, validator):
    """Print whether each type of document that Limner generates is valid."""
    client = limner.create_client()
    scan_directory = limner.directory / "scans"
    scan_directory.mkdir()
    create_image().save(scan_directory / "a.jpg")
    with closing(FakeIiifServer()) as server:
        manifest_url = server.add_book()
        v2_manifest_url = server.add_v2_book(license="https://creativecommons.org/licenses/by/4.0/")
        service_url = server.add_image_service("a")["id"]
        collection_url = server.add_collection("all", [manifest_url, v2_manifest_url, service_url])
        limner.enrich_sources(collection_url, scan_directory, plugins="colour,spot", public=True)

    def get_enriched_url(source):
        response = client.get(
            "/api/v1/manifests", query_string={"source": source}, headers=STAFF_HEADERS
        )
        return response.json["items"][0]["enriched"]

    manifest = client.get(get_enriched_url(manifest_url)).json
    urls = {
        "collection": client.get("/api/v1/collections").json["items"][0]["enriched"],
        "search results": "/iiif/results?tag=spot:spot",
        "manifest": get_enriched_url(manifest_url),
        "manifest of an image service": get_enriched_url(service_url),
        "manifest of a directory": get_enriched_url(scan_directory),
        "annotation page": manifest["items"][1]["annotations"][0]["id"],
        "annotation collection": manifest["seeAlso"][0]["id"],
    }
    print("valid:", {name: validator.is_valid(client.get(url).json) for name, url in urls.items()})


def _load_json(path):
    return parse_json(path.read_bytes())


def _has_references(path):
    document = _load_json(path)
    assembler = ManifestAssembler(None, Download(b""), document, lambda: None)
    return assembler.assemble_manifest()[1] is not document


def _summarize_canvases(canvases):
    """Return the values of a row of `expected.tsv`."""
    image_canvases = [canvas for canvas in canvases if canvas.paintings]
    if not image_canvases:
        return len(canvases), 0, "", ""
    service = image_canvases[0].paintings[0].image.service
    return len(canvases), len(image_canvases), image_canvases[0].id, service.id if service else ""


def main():
    """Run the checks."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    data_directory = parser.parse_args().directory
    sys.path.insert(0, str(TEST_PLUGIN_DIRECTORY))
    check_manifest_reading(data_directory)
    check_collection_reading(data_directory)
    check_service_reading(data_directory)
    schema = json.loads((data_directory / "schema/iiif_3_0.json").read_text())
    validator = jsonschema.Draft7Validator(schema)
    with (
        tempfile.TemporaryDirectory() as directory,
        closing(LimnerHarness(Path(directory))) as limner,
    ):
        check_enriched_manifests(limner, validator, data_directory)
        check_generated_documents(limner, validator)


if __name__ == "__main__":
    main()
