"""The search server's indexes, as an external client sees them."""

import json

import pytest
import requests

from limner.errors import StorageError
from limner.search.engine import Query
from limner.store.visibility import Audience
from tests.support.limner import STAFF_HEADERS
from tests.support.vectors import update_search_index

pytestmark = pytest.mark.services


def fetch_documents(search_server, alias_suffix):
    response = requests.get(f"{search_server}-{alias_suffix}/_search?size=100").json()
    return {hit["_id"]: hit["_source"] for hit in response["hits"]["hits"]}


def fetch_index_names(search_server):
    return set(requests.get(f"{search_server}-*/_alias").json())


def test_public_index_omits_private_data(limner, search_server, iiif_server, scans):
    limner.enrich_sources(scans, plugins="describe", public=True)
    limner.enrich_sources(iiif_server.add_book(), plugins="describe")

    public_documents = fetch_documents(search_server, "public")
    staff_documents = fetch_documents(search_server, "staff")

    assert (len(public_documents), len(staff_documents)) == (3, 6)
    for private_value in ("unsure", "A red picture", str(scans), iiif_server.url):
        assert private_value not in json.dumps(public_documents)
        assert private_value in json.dumps(staff_documents)


def test_export_returns_indexed_documents(limner, search_server, iiif_server):
    limner.update_settings(public_url="https://example.org")
    rights = "https://rights.test/by"
    book_url = iiif_server.add_book(rights=rights, metadata=[{"label": "Date", "value": "1650s"}])
    limner.enrich_sources(book_url, plugins="describe,spot", public=True)
    client = limner.create_client()

    for alias_suffix, headers in (("public", {}), ("staff", STAFF_HEADERS)):
        documents = client.get("/api/v1/export", headers=headers).json["items"]
        documents_by_uid = {document["id"]: document for document in documents}
        assert documents_by_uid == fetch_documents(search_server, alias_suffix)
    document = documents[0]
    assert (document["year"], document["year_end"], document["rights"]) == (1650, 1659, rights)
    assert client.get(document["annotations"]).json["items"]


def test_indexer_accepts_oversized_words_in_oversized_batch(limner, search_server, iiif_server):
    metadata = [{"label": "Transcription", "value": "mill " + "x" * 500_000}]
    book_url = iiif_server.add_book(colours=["red"] * 12, metadata=metadata)

    limner.enrich_sources(book_url, public=True)

    engine = limner.open_application().search
    assert len(engine.search_pictures(Query("mill", by="words"), Audience.VISITOR)) == 12


def test_withdrawn_picture_is_deleted_from_both_indexes(limner, search_server, iiif_server):
    limner.enrich_sources(iiif_server.add_book(), public=True)

    limner.enrich_sources(iiif_server.add_book(colours=["red"]))

    assert len(fetch_documents(search_server, "public")) == 1
    assert len(fetch_documents(search_server, "staff")) == 1


def test_reindex_replaces_indexes_without_downtime(limner, search_server, iiif_server):
    limner.enrich_sources(iiif_server.add_book(), public=True)
    old_names = fetch_index_names(search_server)
    backend = limner.open_application().search.backend

    backend.reset_index()
    while backend.apply_changes():
        assert len(fetch_documents(search_server, "public")) == 3

    new_names = fetch_index_names(search_server)
    assert len(new_names) == 2
    assert new_names.isdisjoint(old_names)
    assert len(fetch_documents(search_server, "public")) == 3


def test_deleted_index_is_rebuilt(limner, search_server, iiif_server):
    limner.enrich_sources(iiif_server.add_book(), public=True)
    server_url = search_server.rpartition("/")[0]
    requests.delete(f"{server_url}/{min(fetch_index_names(search_server))}")

    update_search_index(limner.open_application())

    assert len(fetch_documents(search_server, "public")) == 3
    assert len(fetch_documents(search_server, "staff")) == 3


def test_rejected_document_is_retried_after_error(limner, search_server, iiif_server):
    settings_url = f"{search_server}-staff/_settings"
    limner.enrich_sources(iiif_server.add_book(colours=["red"]))
    requests.put(settings_url, json={"index.blocks.write": True})
    limner.enrich_sources(iiif_server.add_book())
    with pytest.raises(StorageError, match="refused picture"):
        update_search_index(limner.open_application())

    requests.put(settings_url, json={"index.blocks.write": False})
    update_search_index(limner.open_application())

    assert len(fetch_documents(search_server, "staff")) == 3
