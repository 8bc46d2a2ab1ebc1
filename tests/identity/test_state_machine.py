"""Random sequences of source changes, decisions, undos and runs, against a reference model.

`SEQUENCE_COUNT`, `SEQUENCE_LENGTH` and `SEQUENCE_SEED` in the environment set up a longer run.
"""

import os
import shutil
import threading
from collections import Counter
from dataclasses import replace
from random import Random

import pytest
import requests
from hypothesis import HealthCheck, Phase, note, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    rule,
    run_state_machine_as_test,
)

from limner.pipeline.job_requests import build_job_request, build_plan
from limner.pipeline.stages.analysis_loop import run_analysis_stage
from limner.pipeline.stages.fetch_loop import run_fetch_stage
from limner.pipeline.stages.finalize import finalize_job
from limner.pipeline.stages.read import read_sources
from limner.pipeline.worker import Worker
from limner.publish.static_site import write_site
from limner.publish.urls import UrlBuilder
from limner.store import jobs, tables
from limner.store.rule_effects import refresh_all_visibility
from limner.web.app import create_app
from tests.identity.collection_model import Book, MutableSource, Page, ReferenceModel
from tests.support.limner import STAFF_HEADERS
from tests.support.scans import recognize_page
from tests.support.vectors import update_search_index

pytestmark = pytest.mark.slow

SEED = int(os.environ.get("SEQUENCE_SEED", 0))
STEP_SEEDS = st.binary(min_size=8, max_size=8)
CHANGES = [
    "insert",
    "remove",
    "rename",
    "replace",
    "rescan",
    "move",
    "copy",
    "swap",
    "rename_book",
    "toggle_listing",
]
ROUTE_BY_ACTION = {"takedown": "forget", "publish": "publish", "unpublish": "unpublish"}


class Harness:
    """One application for all sequences, since opening one takes longer than a sequence."""

    def __init__(self, limner, iiif_server, index_url):
        self.limner = limner
        self.iiif_server = iiif_server
        self.index_url = index_url
        self.application = limner.open_application()
        app = create_app(self.application)
        app.extensions["limner.warm"].wait()
        self.client = app.test_client()
        self.statistics = Counter()
        self.histories = set()
        self.worker = Worker(self.application)
        self.plan, _ = build_plan(self.application, ["colour"])

    def reset_store(self):
        with self.application.database.write() as connection:
            for name in ("manifests", "rules", "reviews", "sources", "jobs", "search_indexes"):
                connection.execute(tables.schema.tables[name].delete())
        for name in ("scans", "site", "data/images", "data/index"):
            shutil.rmtree(self.limner.directory / name, ignore_errors=True)
        vars(self.application).pop("search", None)
        self.iiif_server.requests.clear()

    def run_job(self, request):
        """Run the stages directly, to avoid the runner's polling. Return the problems."""
        database = self.application.database
        with database.write() as connection:
            job = jobs.create_job(connection, request, self.worker.id)
        context = self.worker.create_context(job, self.plan, threading.Event())
        read_sources(context)
        while True:
            with database.read() as connection:
                if jobs.find_job(connection, job.uid).is_work_complete:
                    break
            run_fetch_stage(context, lambda: True)
            run_analysis_stage(context, lambda: True)
        finalize_job(self.application, job, [step.recipe for step in self.plan.local_steps])
        context.client.close()
        with database.read() as connection:
            return [problem for _, problem in jobs.read_problems(connection, job.id)]

    def post_json(self, route, **body):
        response = self.client.post(f"/api/v1/{route}", json=body, headers=STAFF_HEADERS)
        assert response.status_code < 300, response.text
        return response.json


class CollectionMachine(RuleBasedStateMachine):
    def __init__(self, harness):
        super().__init__()
        self.harness = harness
        self.client = harness.client
        self.history = b"%d" % SEED
        harness.reset_store()

    def advance_random(self, step_seed):
        """Chain the seeds, since Hypothesis draws the same simple ones again and again."""
        self.history += step_seed
        return Random(self.history)

    @initialize(step_seed=STEP_SEEDS)
    def enrich_and_decide(self, step_seed):
        random = self.advance_random(step_seed)
        kind = random.choice(["directory", "stable", "positional"])
        self.source = MutableSource(
            kind, self.harness.limner.directory / "scans", self.harness.iiif_server
        )
        self.model = ReferenceModel(self.source.root)
        self.books = [
            Book(name, [Page(number, f"{index:04}") for index, number in enumerate(numbers)])
            for name, numbers in (("a", [0, 1, 2]), ("b", [3, 4]))
        ]
        self.current_images = self.source.write_books(self.books)
        self.number_by_id = {}
        self.pending_changes = []
        self.run_enrichment(is_sync=False)
        (initial_rule,) = self.list_items("rules", "items", STAFF_HEADERS)
        self.model.initial_rule_uid = initial_rule["id"]
        self.read_pictures()
        self.add_review(random)
        self.add_rule(random)

    @rule(step_seed=STEP_SEEDS)
    def take_step(self, step_seed):
        """One rule with weights, since Hypothesis would leave whole rules out of most sequences."""
        random = self.advance_random(step_seed)
        weights = {
            self.change_source: 10,
            self.add_rule: 3,
            self.undo_rule: 2 if self.model.rules else 0,
            self.add_review: 1 if self.pictures else 0,
            self.sync_source: 5 if self.pending_changes else 1,
            self.enrich_again: 0 if self.pending_changes else 1,
        }
        (step,) = random.choices(list(weights), weights.values())
        step(random)

    def change_source(self, random):
        book, other = random.sample(self.books, 2)
        pages = book.pages
        change = random.choice(CHANGES)
        decided = self.model.reviewed.union(*(rule.images for rule in self.model.rules))
        weights = [4 if page.number in decided else 1 for page in pages]
        (index,) = random.choices(range(len(pages)), weights)
        page = pages[index]
        new_number = next(self.model.numbers)
        if change == "insert":
            pages.insert(index, Page(new_number, ""))
        elif change == "remove" and len(pages) > 1:
            del pages[index]
        elif change == "rename":
            pages[index] = replace(page, name=f"{page.name}-{new_number}")
        elif change == "replace":
            pages[index] = Page(new_number, page.name)
        elif change == "rescan":
            pages[index] = replace(page, is_rescan=True)
            self.model.rescanned.add(page.number)
        elif change in ("move", "copy"):
            other.pages.append(replace(page, name=f"x{new_number}"))
            if change == "move" and len(pages) > 1:
                del pages[index]
        elif change == "swap":
            pages[0], pages[index] = page, pages[0]
        elif change == "rename_book":
            book.name += "x"
        elif change == "toggle_listing" and other.is_listed:
            book.is_listed = not book.is_listed
        if change in ("insert", "remove", "swap"):
            book.pages = [replace(page, name=f"{n:04}") for n, page in enumerate(pages)]
        self.current_images = self.source.write_books(self.books)
        self.pending_changes.append((change, self.source.get_address(book.name)))
        note(f"{change} {page} in {book.name}")
        if random.random() < 0.7:
            self.run_enrichment(is_sync=True)

    def sync_source(self, random):
        self.run_enrichment(is_sync=True, check_images=random.random() < 0.3)

    def enrich_again(self, random):
        self.run_enrichment(is_sync=False)

    def add_rule(self, random):
        (action,) = random.choices(["takedown", "unpublish", "publish"], [3, 3, 2])
        (scope,) = random.choices(["image", "canvas", "book", "root"], [4, 2, 5, 1])
        if scope in ("image", "canvas") and self.pictures:
            picture = random.choice(self.pictures)
            name = picture["id" if scope == "image" else "canvas"]
            target = self.number_by_id[picture["id"]]
            # The model knows an image's choices only by their order, not by their scopes.
            name = picture["id"] if action != "takedown" else name
        elif scope == "book" and self.model.books:
            name = target = random.choice(sorted(self.model.books))
        else:
            name = target = self.source.root
        field = "targets" if action == "takedown" else "sources"
        note(f"{action} {scope} {target}")
        impact = self.harness.post_json(ROUTE_BY_ACTION[action], **{field: [name]})
        self.model.add_rule(impact["rules"][0]["id"], action, target)
        self.is_synced = False

    def undo_rule(self, random):
        undone = random.choice(self.model.rules)
        note(f"undo {undone}")
        field = "targets" if undone.action == "takedown" else "sources"
        self.harness.post_json(ROUTE_BY_ACTION[undone.action], **{field: [undone.uid]}, undo=True)
        self.model.undo_rule(undone.uid)
        self.is_synced = False
        if random.random() < 0.5:
            self.run_enrichment(is_sync=True)

    def add_review(self, random):
        picture_id = random.choice(self.pictures)["id"]
        number = self.number_by_id[picture_id]
        tag = f"note:page-{number}"
        self.harness.post_json(
            "reviews", action="add", tag=tag, pictures=[picture_id], new_label=True
        )
        note(f"review {number}")
        self.model.reviewed.add(number)

    def run_enrichment(self, is_sync, check_images=False):
        request = build_job_request(
            self.harness.application,
            [self.source.root],
            ["colour"],
            public=not is_sync,
            typed=True,
        )
        check_images = check_images or self.needs_image_check()
        note(f"run on {self.source.kind}: sync={is_sync}, check_images={check_images}")
        problems = self.harness.run_job(replace(request, sync=is_sync, check_images=check_images))
        assert [problem for problem in problems if problem.outcome == "failed"] == []
        self.read_images = self.current_images
        self.pending_changes = []
        self.is_synced = True
        self.last_reported = {problem.source for problem in problems}
        self.listed = {
            self.source.get_address(book.name): [page.number for page in book.pages]
            for book in self.books
            if book.is_listed
        }
        skipped = {
            problem.source
            for problem in problems
            if problem.outcome == "skipped" and not problem.canvas
        }
        self.model.books = {
            address: set(numbers)
            for address, numbers in self.listed.items()
            if address not in skipped
        }
        self.model.follow_unpublished_images()
        self.harness.statistics[f"runs on {self.source.kind}"] += 1
        self.harness.statistics["image checks"] += check_images

    def needs_image_check(self):
        """Only `--check-images` notices other bytes at a URL, unless a decided manifest shifts."""
        if self.source.kind != "positional" or not self.pending_changes:
            return False
        (change, address), *others = self.pending_changes
        decided = self.model.reviewed.union(
            rule.target for rule in self.model.rules if rule.action == "takedown"
        )
        has_decision = not (decided - self.model.rescanned).isdisjoint(
            self.model.books.get(address, ())
        )
        return bool(others) or change not in ("insert", "remove") or not has_decision

    def locate_picture(self, picture):
        """Return the book's address and the image's number of a picture."""
        address, page = self.read_images[picture["image"]]
        return address if self.source.kind == "directory" else picture["manifest"], page.number

    def list_items(self, route, key, headers=None):
        return self.client.get(f"/api/v1/{route}?limit=100", headers=headers).json[key]

    def read_pictures(self):
        """Load the staff's view, and require that no id has come to mean another image."""
        self.pictures = self.list_items("export", "items", STAFF_HEADERS)
        location_by_id = {picture["id"]: self.locate_picture(picture) for picture in self.pictures}
        for picture_id, (_, number) in location_by_id.items():
            assert self.number_by_id.setdefault(picture_id, number) == number
        return location_by_id

    @invariant()
    def check_step(self):
        self.harness.statistics["steps"] += 1
        update_search_index(self.harness.application)
        location_by_id = self.read_pictures()
        for picture in self.pictures:
            address, number = location_by_id[picture["id"]]
            assert not self.model.is_taken_down(number, address)
            notes = {tag["label"] for tag in picture["tags"] if tag["plugin"] == "note"}
            assert notes <= {f"page-{number}"}
            assert notes or number not in self.model.reviewed - self.model.rescanned
        public_ids = {hit["id"] for hit in self.list_items("search", "hits")}
        for picture_id in public_ids:
            address, number = location_by_id[picture_id]
            assert not self.model.is_private(number, address)
        if self.harness.index_url:
            hits = requests.get(f"{self.harness.index_url}-public/_search?size=100").json()["hits"]
            assert {hit["_id"] for hit in hits["hits"]} == public_ids
        self.check_issued_ids(location_by_id, public_ids)
        self.check_manifests()
        if self.is_synced:
            self.check_nothing_is_missing(location_by_id, public_ids)
        self.public_ids = public_ids

    def check_issued_ids(self, location_by_id, public_ids):
        """An id that was handed out shows its own image or nothing, and never a hidden one."""
        public_numbers = {location_by_id[picture_id][1] for picture_id in public_ids}
        staff_numbers = {number for _, number in location_by_id.values()}
        has_changed_files = self.source.kind == "directory" and self.pending_changes
        for picture_id, number in self.number_by_id.items():
            if picture_id in public_ids and not has_changed_files:
                continue
            thumbnail = self.client.get(f"/iiif/thumbnails/{picture_id}.jpg?size=16&at_hand=true")
            if thumbnail.status_code == 200:
                assert number in public_numbers
                assert recognize_page(thumbnail.data) == number
            if picture_id not in public_ids:
                annotation = self.client.get(f"/iiif/annotations/{picture_id}/colour/other")
                assert annotation.status_code in (404, 410)
            if picture_id not in location_by_id and number in staff_numbers - self.model.rescanned:
                successor = self.client.get(f"/api/v1/pictures/{picture_id}", headers=STAFF_HEADERS)
                if successor.status_code == 200:
                    assert self.number_by_id[successor.json["id"]] == number
                else:
                    assert self.model.has_restrictions() or not self.is_synced

    def check_manifests(self):
        for manifest in self.list_items("manifests", "items"):
            text = self.client.get(manifest["enriched"]).text
            for url, (_, page) in self.read_images.items():
                if url in text:
                    assert not self.model.is_taken_down(page.number, manifest["source"])
                    assert not self.model.is_private(page.number, manifest["source"])

    def check_nothing_is_missing(self, location_by_id, public_ids):
        """After a run, a listed image is missing only if that run has reported its book."""
        expected = Counter(
            (address, number) for address, numbers in self.listed.items() for number in numbers
        )
        actual = Counter(location_by_id.values())
        assert not actual - expected
        assert {address for address, _ in expected - actual} <= self.last_reported
        if not self.model.has_restrictions():
            withheld = self.list_items("conflicts", "items", STAFF_HEADERS)
            assert (expected - actual).total() == len({item["picture"] for item in withheld})
            assert public_ids == location_by_id.keys()

    def teardown(self):
        """The derived columns equal a rebuild, and the static export shows no more than the API."""
        if not hasattr(self, "public_ids"):
            return
        application = self.harness.application
        self.harness.histories.add(self.history)
        with application.database.write() as connection:
            refresh_all_visibility(connection)
        assert {hit["id"] for hit in self.list_items("search", "hits")} == self.public_ids
        if len(self.harness.histories) % 10 == 1:
            site = self.harness.limner.directory / "site"
            urls = UrlBuilder("https://example.org", static=True)
            write_site(application.database, application.cache, site, urls, "en")
            exported = [*site.glob("iiif/annotations/*"), *site.glob("iiif/images/*")]
            assert {path.stem for path in exported} <= self.public_ids


def run_sequences(limner, iiif_server, default_count, index_url=None):
    limner.update_settings(visitor_searches=10**9)
    harness = Harness(limner, iiif_server, index_url)
    count = int(os.environ.get("SEQUENCE_COUNT", default_count))
    options = settings(
        max_examples=count,
        stateful_step_count=int(os.environ.get("SEQUENCE_LENGTH", 7)),
        derandomize=False,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )

    @seed(SEED)
    def create_machine():
        return CollectionMachine(harness)

    with harness.worker:
        run_state_machine_as_test(create_machine, settings=options)
    print(f"Distinct sequences: {len(harness.histories)}", dict(harness.statistics))
    assert len(harness.histories) >= count


@pytest.mark.both_databases
def test_random_sequences_never_expose_hidden_pictures(limner, iiif_server):
    run_sequences(limner, iiif_server, 30)


@pytest.mark.services
def test_random_sequences_keep_hidden_pictures_out_of_public_index(
    limner, iiif_server, search_server
):
    run_sequences(limner, iiif_server, 6, search_server)
