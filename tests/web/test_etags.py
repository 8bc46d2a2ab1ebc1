"""ETags come from the store's state, so each must change whenever its response does."""

import json
import random
import shutil
import threading
from collections import Counter
from contextlib import suppress
from functools import partial

import pytest
from sqlalchemy import Engine, event, select

from limner.errors import NotFoundError
from limner.publish import annotation_pages
from limner.publish.collections import build_enriched_collection
from limner.publish.manifests import build_enriched_manifest
from limner.publish.urls import UrlBuilder
from limner.publish.versions import VersionReader
from limner.store import change_log, recipes
from limner.store.tables import canvases, manifests, matches, pictures
from limner.store.visibility import Audience
from tests.support.limner import STAFF_HEADERS
from tests.support.scans import draw_page, encode_page, write_pages

pytestmark = pytest.mark.slow

URLS = UrlBuilder("http://localhost")


def list_documents(connection):
    """List the path, the UID, the version method and the builder of every document."""
    documents = []
    for uid, kind in connection.execute(select(manifests.c.uid, manifests.c.kind)).all():
        if kind == "collection":
            documents.append((f"collections/{uid}", uid, "collection", build_enriched_collection))
            continue
        build_collection = annotation_pages.build_annotation_collection
        documents += [
            (f"manifests/{uid}", uid, "manifest", build_enriched_manifest),
            (f"manifests/{uid}/annotations", uid, "annotation_collection", build_collection),
        ]
    build_page = partial(annotation_pages.build_annotation_page, language="en")
    for uid in connection.scalars(select(canvases.c.uid).where(canvases.c.position == 0)).all():
        documents.append((f"canvases/{uid}/annotations", uid, "canvas", build_page))
    return documents


class CommitChecker:
    """Compares each document with its version before every commit, also in the middle of a job."""

    def __init__(self):
        self.violations = []
        self._reader = VersionReader()
        self._contents = {}
        self._lock = threading.Lock()

    def record_write(self, connection, _cursor, statement, *_):
        if any(word in statement for word in ("INSERT ", "UPDATE ", "DELETE ")):
            is_lease = statement.lstrip().startswith(("UPDATE tasks", "UPDATE workers"))
            if not is_lease:
                connection.info.setdefault("writes", []).append(statement[:40])

    def check_commit(self, connection):
        if not (writes := connection.info.pop("writes", None)):
            return
        with self._lock:
            for path, uid, kind, build_document in list_documents(connection):
                read_version = getattr(self._reader, f"read_{kind}_version")
                for audience in Audience:
                    with suppress(NotFoundError):
                        key = (
                            path,
                            audience,
                            repr(read_version(connection, audience, uid, URLS, True).state),
                        )
                        content = json.dumps(build_document(connection, audience, uid, URLS))
                        if self._contents.get(key, content) != content:
                            self.violations.append((path, audience, writes))
                        self._contents[key] = content


class Library:
    """Two books in a collection and a directory, with every kind of operation on them."""

    def __init__(self, limner, iiif_server, seed):
        self.limner, self.server, self.random = limner, iiif_server, random.Random(seed)
        self.application = limner.open_application()
        self.client = limner.create_client()
        self.pages = {"one": [0, 1], "two": [2, 3]}
        self.summary = "A book"
        self.members = list(self.pages)
        self.directory = write_pages(limner.directory / "scans", [4, 5])
        self.page_count = 6
        self.undo_requests = []
        self.collection_url = self.write_sources()

    def write_sources(self):
        for name, numbers in self.pages.items():
            nodes = [self.server.add_canvas(f"{name}-{n}", draw_page(n)) for n in numbers]
            self.server.add_manifest(name, nodes, summary={"en": [self.summary]})
        members = [f"{self.server.url}/{name}" for name in self.members]
        return self.server.add_collection(
            "collection", members, thumbnail=[{"id": "https://a.test/"}]
        )

    def post_json(self, path, **body):
        response = self.client.post(f"/api/v1/{path}", json=body, headers=STAFF_HEADERS)
        assert response.status_code < 500, response.text
        return response.json if response.status_code < 300 else None

    def choose_picture(self):
        return self.random.choice([item.id for item in self.limner.list_pictures()] or ["none"])

    def choose_book(self):
        return self.random.choice(list(self.pages))

    def add_rule(self, path, name):
        body = {"targets" if path == "forget" else "sources": [str(name)]}
        self.post_json(path, **body)
        self.undo_requests.append((path, body | {"undo": True}))

    def sync_sources(self, **options):
        self.write_sources()
        self.limner.sync_sources(**options)

    def run_takedown_of_picture(self):
        self.add_rule("forget", self.choose_picture())

    def run_takedown_of_book(self):
        self.add_rule("forget", f"{self.server.url}/{self.choose_book()}")

    def run_choice_on_picture(self):
        self.add_rule(self.random.choice(["publish", "unpublish"]), self.choose_picture())

    def run_choice_on_book(self):
        self.add_rule("unpublish", f"{self.server.url}/{self.choose_book()}")

    def run_publication_of_directory(self):
        self.limner.run_command("publish", self.directory)

    def run_removal_of_source(self):
        source = self.random.choice([self.collection_url, self.directory])
        self.limner.run_command("sources", "remove", source)
        self.limner.enrich_sources(source, public=source == self.collection_url)

    def run_undo(self):
        for path, body in reversed(self.undo_requests[-2:]):
            self.post_json(path, **body)
        del self.undo_requests[-2:]

    def run_review(self):
        action, tag = self.random.choice([("add", "colour:red"), ("reject", "colour:other")])
        if review := self.post_json(
            "reviews", action=action, tag=tag, pictures=[self.choose_picture()]
        ):
            self.undo_requests.append((f"reviews/{review['id']}/undo", {}))

    def run_line_correction(self):
        self.limner.enrich_sources(self.collection_url, plugins="colour,handwriting")
        edit = {"action": "edit", "line": 1, "text": f"Line {self.random.random()}"}
        if review := self.post_json("reviews", **edit, pictures=[self.choose_picture()]):
            self.undo_requests.append((f"reviews/{review['id']}/undo", {}))

    def run_policy_change(self):
        self.post_json("policies/colour", threshold=self.random.choice([0.05, 0.95]))

    def run_label_withholding(self):
        self.post_json("policies/colour", withhold=["other"])
        self.undo_requests.append(("policies/colour", {"restore": ["other"]}))

    def run_match(self):
        with self.application.database.write() as connection:
            query = select(pictures.c.id).where(pictures.c.enriched_at.is_not(None))
            first_id, *_, last_id = connection.scalars(query.order_by(pictures.c.id))
            plugin_id = recipes.find_plugin(connection, "colour").id
            for pair in ((first_id, last_id), (last_id, first_id)):
                row = dict(zip(("picture_id", "other_id"), pair, strict=True))
                connection.execute(matches.insert().values(**row, plugin_id=plugin_id, score=1))
            canvas_ids = change_log.get_canvas_ids(connection, [first_id, last_id])
            change_log.mark_tags_changed(connection, canvas_ids)

    def run_new_plugin_settings(self):
        self.limner.update_settings(plugins__colour__score=self.random.uniform(0.6, 0.9))
        self.sync_sources()

    def run_region_detection(self):
        self.limner.enrich_sources(self.directory, plugins="halves,colour")

    def run_description_change(self):
        self.summary = f"Edition {self.random.random()}"
        self.sync_sources()

    def run_new_page(self):
        self.pages[self.choose_book()].insert(0, self.page_count)
        self.page_count += 1
        self.sync_sources()

    def run_page_move(self):
        source, destination = self.random.sample(list(self.pages.values()), 2)
        destination.append(source.pop())
        self.sync_sources()

    def run_copy_of_pages(self):
        self.pages["three"] = [*self.pages["one"][:1], *self.pages["two"][:1], 4]
        self.members.append("three")
        self.sync_sources()

    def run_removal_of_book(self):
        self.members.remove(self.random.choice(self.members))
        self.sync_sources()

    def run_rescan(self):
        (self.directory / "0001.jpg").write_bytes(encode_page(4, is_rescan=True))
        self.sync_sources(check_images=True)

    def run_file_replacement(self):
        shutil.move(self.directory / "0002.jpg", self.directory / "0003.jpg")
        (self.directory / "0002.jpg").write_bytes(encode_page(30))
        self.sync_sources()

    def run_conflict_resolution(self):
        for conflict in self.client.get("/api/v1/conflicts", headers=STAFF_HEADERS).json["items"]:
            verdict = self.random.choice(["same", "different"])
            self.post_json("conflicts/resolve", pictures=[conflict["picture"]], verdict=verdict)

    def list_operations(self):
        names = [name for name in dir(self) if name.startswith("run_")]
        return self.random.sample(names, len(names))

    def iter_requests(self):
        with self.application.database.read() as connection:
            documents = list_documents(connection)
            picture_uids = connection.scalars(select(pictures.c.uid)).all()
        for headers in ({}, STAFF_HEADERS):
            for path, uid, _, build_document in documents:
                yield f"/iiif/{path}", headers, uid, build_document
            for uid in picture_uids:
                yield f"/iiif/thumbnails/{uid}.jpg?size=32", headers, uid, None


@pytest.mark.both_databases
@pytest.mark.parametrize("seed", [1])
def test_revalidation_agrees_with_plain_build_after_every_operation(limner, iiif_server, seed):
    library = Library(limner, iiif_server, seed)
    limner.enrich_sources(library.collection_url, public=True)
    limner.enrich_sources(library.directory)
    stored_responses = {}
    status_counts = Counter()

    def build_expected(path, headers, uid, build_document):
        if not build_document:
            response = library.client.get(path, headers=headers)
            return response.data if response.status_code == 200 else None
        audience = Audience.STAFF if headers else Audience.VISITOR
        with library.application.database.read() as connection, suppress(NotFoundError):
            document = build_document(connection, audience, uid, URLS)
            return json.dumps(document, separators=(",", ":")).encode()
        return None

    for name in ["run_undo", *library.list_operations()]:
        getattr(library, name)()
        for path, headers, uid, build_document in library.iter_requests():
            etag, content = stored_responses.get((path, bool(headers)), ('"none"', None))
            response = library.client.get(path, headers=headers | {"If-None-Match": etag})
            status_counts[response.status_code] += 1
            if response.status_code == 200:
                content = response.data
                stored_responses[path, bool(headers)] = response.headers["ETag"], content
            elif response.status_code != 304:
                content = None
            assert content == build_expected(path, headers, uid, build_document), (
                name,
                path,
                headers,
            )

    assert status_counts[304] > status_counts[200] > 50
    assert status_counts[404] > 0


@pytest.mark.parametrize("seed", [2])
def test_version_changes_with_every_commit_that_changes_document(limner, iiif_server, seed):
    library = Library(limner, iiif_server, seed)
    checker = CommitChecker()
    listeners = {"before_cursor_execute": checker.record_write, "commit": checker.check_commit}
    for name, listener in listeners.items():
        event.listen(Engine, name, listener)
    try:
        limner.enrich_sources(library.collection_url, public=True)
        # This plugin reads no pixels, so the pictures are visible before their sizes are known.
        limner.enrich_sources(library.directory, plugins="title")
        limner.enrich_sources(library.directory)
        library.run_takedown_of_picture()
        for name in library.list_operations():
            getattr(library, name)()
            assert checker.violations == [], name
    finally:
        for name, listener in listeners.items():
            event.remove(Engine, name, listener)


@pytest.fixture
def manifest_path(limner, iiif_server):
    limner.enrich_sources(iiif_server.add_book(), public=True)
    (item,) = limner.create_client().get("/api/v1/manifests").json["items"]
    return f"/iiif/manifests/{item['id']}"


def test_etag_depends_on_viewer_and_settings_but_not_on_process(limner, manifest_path):
    def get_etag(**options):
        return limner.create_client().get(manifest_path, **options).headers["ETag"]

    etags = [get_etag(), get_etag(headers=STAFF_HEADERS), get_etag(base_url="https://a.test")]
    assert get_etag() == etags[0]
    for settings in ({"language": "nl"}, {"public_url": "https://b.test"}):
        limner.update_settings(**settings)
        etags.append(get_etag())

    assert len(set(etags)) == 5


def test_access_is_checked_before_etag(limner, iiif_server, manifest_path):
    client = limner.create_client()
    thumbnail_path = f"/iiif/thumbnails/{limner.list_pictures()[0].id}.jpg"
    limner.run_command("unpublish", f"{iiif_server.url}/book")

    for path in (manifest_path, thumbnail_path):
        staff_etag = client.get(path, headers=STAFF_HEADERS).headers["ETag"]
        for etag in (staff_etag, "*"):
            assert client.get(path, headers={"If-None-Match": etag}).status_code == 404


def test_revalidation_reads_no_document_and_no_tags(limner, manifest_path):
    client = limner.create_client()
    etag = client.get(manifest_path).headers["ETag"]
    engine = client.application.extensions["limner"].database.engine
    client.application.extensions["limner.warm"].wait()
    statements = []
    event.listen(engine, "before_cursor_execute", lambda *items: statements.append(items[2]))

    response = client.get(manifest_path, headers={"If-None-Match": f"W/{etag}"})

    assert (response.status_code, response.headers["ETag"]) == (304, etag)
    assert [statement.split()[0] for statement in statements] == ["BEGIN", "SELECT"]
