"""Change Discovery streams as sources."""

import json
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from limner import limits
from limner.http.client import Download
from limner.sources.activity_streams import read_stream_changes
from limner.sources.stream_pages import StreamPager
from limner.store import jobs
from limner.store.streams import StreamState
from limner.store.visibility import Audience
from tests.support.activity_stream import FakeStream
from tests.support.api_client import ApiClient
from tests.support.iiif_server import FakeResponse
from tests.support.limner import LimnerHarness, get_nonzero_counts


class MemoryServer:
    """Serves a `FakeStream` without sockets, as both its server and the HTTP client."""

    url = "https://stream.test"

    def __init__(self):
        self.documents, self.requested_urls = {}, []

    def add_file(self, path, content):
        self.documents[self.url + path] = content
        return self.url + path

    def get(self, url, *_):
        self.requested_urls.append(url)
        return Download(json.dumps(self.documents[url]).encode(), url=url)


def read_changes(stream, previous=None, omitted_keys=(), path=""):
    """Publish `stream`, and return its changes since the changes `previous`."""
    url = stream.publish_pages(omitted_keys) + path
    state = previous and StreamState(
        previous.members, previous.deleted_urls, set(), previous.position
    )
    stream.server.requested_urls.clear()
    pager = StreamPager(stream.server, url, stream.server.documents[url])
    return read_stream_changes(pager, state)


def build_url(name):
    return f"https://objects.test/{name}"


def create_memory_stream(names, **options):
    stream = FakeStream(MemoryServer())
    for name in names:
        stream.append_activity("Create", build_url(name), **options)
    return stream


STEPS = st.tuples(
    st.sampled_from(["Create", "Update", "Delete", "Add", "Remove"]),
    st.sampled_from("abcde"),
    st.integers(0, 1),
)


@given(st.lists(st.lists(STEPS, max_size=6), max_size=6), st.integers(1, 4), st.booleans())
def test_incremental_reads_equal_the_history(rounds, page_size, is_compacted):
    stream = FakeStream(MemoryServer(), page_size=page_size)
    expected_members, changes, minute = set(), None, 0
    for round_index, steps in enumerate(rounds):
        for index, (activity_type, name, delay) in enumerate(steps):
            url = build_url(name)
            minute += delay
            if is_compacted:
                stream.activities = [old for old in stream.activities if old["object"]["id"] != url]
            activity_id = f"urn:{round_index}:{index}"
            stream.append_activity(activity_type, url, minute=minute, id=activity_id)
            expected_members.add(url)
            if activity_type in ("Delete", "Remove"):
                expected_members.remove(url)
        changes = read_changes(stream, changes)

        assert changes.members.keys() == expected_members
        expected_changes = {build_url(name) for _, name, _ in steps} & expected_members
        assert changes.changed_urls & expected_members == expected_changes


@pytest.mark.parametrize("path", ["", "/0", "/1"])
@pytest.mark.parametrize("omitted_keys", [(), ("last",), ("prev",), ("next",), ("partOf",)])
def test_pager_finds_every_page_from_any_entry_point(path, omitted_keys):
    changes = read_changes(create_memory_stream("abcde"), None, omitted_keys, path)

    assert list(changes.members) == list(map(build_url, "abcde"))


def test_equal_timestamps_need_only_the_last_page():
    stream = create_memory_stream("abcde", minute=1)
    changes = read_changes(stream)
    stream.append_activity("Update", build_url("e"), minute=1)

    assert read_changes(stream, changes).changed_urls == {build_url("e")}
    assert stream.server.requested_urls == [f"{stream.url}/2"]


def test_reordered_activity_with_equal_timestamp_is_new():
    stream = create_memory_stream("ab", minute=1)
    changes = read_changes(stream)
    stream.activities.reverse()

    assert read_changes(stream, changes).changed_urls == {build_url("a")}


@pytest.mark.parametrize("first_minute", [100, 10**8], ids=["late", "future"])
def test_activity_after_a_newer_one_is_read(first_minute):
    stream = create_memory_stream("abc", minute=first_minute)
    changes = read_changes(stream)
    stream.append_activity("Create", build_url("d"), minute=5)

    assert read_changes(stream, changes).changed_urls == {build_url("d")}


def test_stream_in_reverse_order_is_read_whole():
    stream = create_memory_stream("abcde")
    stream.activities.reverse()
    changes = read_changes(stream)
    stream.append_activity("Delete", build_url("a"))
    stream.activities.insert(0, stream.activities.pop())

    assert list(read_changes(stream, changes).members) == list(map(build_url, "bcde"))


def test_level_0_stream_is_a_complete_list():
    stream = create_memory_stream("abc")
    changes = read_changes(stream, omitted_keys=["endTime"])
    del stream.activities[0]
    changes = read_changes(stream, changes, omitted_keys=["endTime"])

    assert changes.members.keys() == changes.changed_urls == set(map(build_url, "bc"))


def test_refresh_ends_a_first_read_and_leaves_later_ones_only_deletions():
    stream = create_memory_stream("abc")
    changes = read_changes(stream)
    stream.append_activity("Delete", build_url("a"))
    stream.append_activity("Create", build_url("d"))
    stream.append_activity("Refresh", None)
    stream.append_activity("Update", build_url("b"))

    assert list(read_changes(stream, changes).members) == list(map(build_url, "bc"))
    assert list(read_changes(stream).members) == [build_url("b")]
    assert stream.server.requested_urls == [f"{stream.url}/3", f"{stream.url}/2"]


def test_add_and_remove_apply_only_to_their_own_stream():
    stream = create_memory_stream("ab")
    stream.append_activity("Remove", build_url("a"), origin={"id": stream.url})
    stream.append_activity("Remove", build_url("b"), origin={"id": build_url("other")})
    stream.append_activity("Add", build_url("c"), target={"id": stream.url})
    stream.append_activity("Add", build_url("d"), target={"id": build_url("other")})
    changes = read_changes(stream)

    assert list(changes.members) == list(map(build_url, "bc"))
    assert list(changes.skip_reasons) == [build_url("d")]


def test_chained_moves_become_one():
    stream = create_memory_stream("a")
    changes = read_changes(stream)
    stream.append_activity("Move", build_url("a"), target={"id": build_url("b")})
    stream.append_activity("Move", build_url("b"), target={"id": build_url("c")})

    assert read_changes(stream, changes).old_url_by_new_url == {build_url("c"): build_url("a")}


def test_endless_stream_ends_at_the_limit():
    def generate_page(url, *_):
        page = {"orderedItems": [], "prev": f"{url}0"}
        return Download(json.dumps(page).encode(), url=url)

    document = {"type": "OrderedCollection", "last": build_url("0")}
    pager = StreamPager(SimpleNamespace(get=generate_page), build_url(""), document)

    assert f"last {limits.MAX_REPEATED_PAGES} pages" in str(read_stream_changes(pager, None).error)


@pytest.fixture
def stream(iiif_server):
    """A stream of three pages with the books a to e, which have one page each."""
    stream = FakeStream(iiif_server)
    for name in "abcde":
        stream.append_activity("Create", iiif_server.add_book(name, ["red"]))
    stream.publish_pages()
    return stream


def list_labels(limner, audience=Audience.STAFF):
    return sorted(picture.label for picture in limner.list_pictures(audience))


def sync_stream(limner, stream, **options):
    """Publish and sync. Return the job's counts, and the requests for anything but images."""
    stream.publish_pages()
    stream.server.requests.clear()
    counts = get_nonzero_counts(limner.sync_sources(**options))
    paths = [request.path for request in stream.server.requests]
    return counts, sorted(path for path in paths if not path.startswith("/image/"))


@pytest.mark.slow
@pytest.mark.both_databases
def test_sync_requests_only_new_pages_and_changed_manifests(limner, iiif_server, stream):
    stream.append_activity("Create", f"{iiif_server.url}/record.xml", "Dataset")
    job = limner.enrich_sources(stream.publish_pages())
    assert get_nonzero_counts(job) == {"done": 5, "skipped": 1}
    assert "type 'dataset', not a manifest" in job.problems[0].cause
    assert sync_stream(limner, stream) == ({"unchanged": 5}, ["/stream", "/stream/2"])

    stream.append_activity("Update", iiif_server.add_book("a", ["red", "blue"]))
    stream.append_activity("Delete", f"{iiif_server.url}/b")
    counts, paths = sync_stream(limner, stream)

    assert counts == {"done": 1, "unchanged": 4}
    assert paths == ["/a", "/stream", "/stream/2", "/stream/3"]
    assert list_labels(limner) == ["a-0", "a-1", "c-0", "d-0", "e-0"]
    assert len(sync_stream(limner, stream, check_images=True)[1]) == 9
    limner.run_command("sources", "remove", stream.url)
    assert get_nonzero_counts(limner.enrich_sources(stream.url))["skipped"] == 1
    assert len(list_labels(limner)) == 5


@pytest.mark.slow
def test_sync_repeats_failures_and_runs_new_plugins(limner, iiif_server, stream):
    limner.enrich_sources(stream.url)
    stream.append_activity("Update", iiif_server.add_book("a", ["red", "blue"]))
    stream.append_activity("Create", iiif_server.add_book("f", ["red"]))
    stream.append_activity("Delete", f"{iiif_server.url}/b")
    iiif_server.queued_responses["/a"].append(FakeResponse(400))
    image = iiif_server.images.pop("f-0")
    assert sync_stream(limner, stream)[0] == {"failed": 1, "unchanged": 3}
    assert list_labels(limner) == ["a-0", "c-0", "d-0", "e-0"]

    iiif_server.images["f-0"] = image
    counts, paths = sync_stream(limner, stream)
    assert (counts, paths) == ({"done": 2, "unchanged": 4}, ["/a", "/stream", "/stream/3"])
    assert get_nonzero_counts(limner.enrich_sources(stream.url, plugins="title")) == {"done": 6}


@pytest.mark.slow
def test_sample_cancellation_and_failed_page_lose_nothing(limner, iiif_server, stream):
    limner.enrich_sources(stream.url, sample=1)
    iiif_server.queued_responses["/stream/0"].append(FakeResponse(400))
    job = limner.enrich_sources(stream.url)
    assert [(problem.source, problem.outcome) for problem in job.problems] == [
        (stream.url, "failed")
    ]
    limner.sync_sources()
    assert len(list_labels(limner)) == 5

    database = limner.open_application().database

    def cancel_job(request):
        if request.path == "/a":
            with database.write() as connection:
                jobs.cancel_job(connection, jobs.list_recent_jobs(connection, 1)[0].uid)

    stream.append_activity("Update", iiif_server.add_book("a", ["red", "blue"]))
    stream.publish_pages()
    iiif_server.intercept_request = cancel_job
    assert limner.sync_sources().state == "cancelled"
    iiif_server.intercept_request = lambda request: None
    assert sync_stream(limner, stream)[0] == {"done": 1, "unchanged": 5}


@pytest.mark.slow
@pytest.mark.both_databases
def test_move_keeps_ids_reviews_and_takedowns(limner, iiif_server, stream):
    limner.enrich_sources(stream.url, public=True)
    api = ApiClient(limner)
    picture = limner.list_pictures()[0]
    api.submit_review("reject", "colour:red", picture.id)
    limner.run_command("forget", f"{iiif_server.url}/b")
    for name in "ab":
        new_url = iiif_server.add_file(f"/new/{name}", iiif_server.files.pop(f"/{name}"))
        stream.append_activity("Move", f"{iiif_server.url}/{name}", target={"id": new_url})

    assert "/new/b" not in sync_stream(limner, stream)[1]
    moved = limner.list_pictures(Audience.VISITOR)[0]
    assert (moved.id, moved.manifest) == (picture.id, f"{iiif_server.url}/new/a")
    assert limner.list_published_labels() == [[], ["red"], ["red"], ["red"]]


@pytest.mark.slow
def test_stream_cannot_delete_or_move_manifests_of_other_sources(limner, iiif_server, stream):
    other_urls = [iiif_server.add_book(name, ["blue"]) for name in "xy"]
    limner.enrich_sources(*other_urls)
    expected = limner.list_pictures()
    stream.append_activity("Create", other_urls[1])
    limner.enrich_sources(stream.publish_pages())
    stream.append_activity("Delete", other_urls[0])
    stream.append_activity("Move", other_urls[1], target={"id": iiif_server.add_book("z", ["red"])})
    sync_stream(limner, stream)

    assert limner.list_pictures()[:2] == expected


@pytest.mark.slow
def test_collection_in_stream_is_read_when_it_changes(limner, iiif_server):
    stream = FakeStream(iiif_server)
    books = [iiif_server.add_book(name, ["red"]) for name in "abc"]
    stream.append_activity("Create", iiif_server.add_collection("all", books[:2]), "Collection")
    limner.enrich_sources(stream.publish_pages())
    stream.append_activity("Delete", books[0])
    assert sync_stream(limner, stream) == ({"unchanged": 1}, ["/stream", "/stream/0"])

    stream.append_activity("Update", iiif_server.add_collection("all", books), "Collection")
    sync_stream(limner, stream)
    assert list_labels(limner) == ["b-0", "c-0"]


@pytest.mark.slow
def test_manifest_in_two_streams_is_requested_if_either_announces_a_change(
    limner, iiif_server, stream
):
    other = FakeStream(iiif_server, "updates")
    other.append_activity("Create", f"{iiif_server.url}/a")
    limner.enrich_sources(stream.url, other.publish_pages())
    other.append_activity("Update", iiif_server.add_book("a", ["red", "blue"]))

    assert sync_stream(limner, other)[0] == {"done": 1, "unchanged": 5}


@pytest.mark.slow
def test_inaccessible_stream_has_its_manifests_checked(limner, iiif_server, stream):
    limner.enrich_sources(stream.url)
    for path in ("/stream", "/a"):
        iiif_server.add_file(path, FakeResponse(403))
    limner.sync_sources()

    assert list_labels(limner) == ["b-0", "c-0", "d-0", "e-0"]


@pytest.mark.slow
@pytest.mark.parametrize("command", ["forget", "unpublish"])
def test_rule_on_stream_covers_later_members(limner, iiif_server, stream, command):
    limner.enrich_sources(stream.url, public=True)
    limner.run_command(command, stream.url)
    stream.append_activity("Create", iiif_server.add_book("f", ["blue"]))
    sync_stream(limner, stream)

    assert list_labels(limner, Audience.VISITOR) == []


@pytest.mark.slow
def test_stream_is_followed_after_its_server_has_moved(limner, stream, other_iiif_server):
    limner.enrich_sources(stream.url)
    expected_ids = [picture.id for picture in limner.list_pictures()]
    moved_stream = FakeStream(other_iiif_server)
    for name in "abcde":
        url = other_iiif_server.add_file(f"/{name}", stream.server.files.pop(f"/{name}"))
        moved_stream.append_activity("Create", url)
    limner.run_command("move", stream.server.url, other_iiif_server.url)

    assert sync_stream(limner, moved_stream)[0] == {"unchanged": 5}
    assert [picture.id for picture in limner.list_pictures()] == expected_ids


def test_dry_run_lists_the_canvases_of_a_stream(limner, iiif_server, stream):
    stream.append_activity("Delete", f"{iiif_server.url}/a")
    output = limner.run_command("enrich", stream.publish_pages(), "--dry-run", "--json").stdout

    assert [json.loads(line)["manifest"][-1] for line in output.splitlines()] == list("bcde")
    assert iiif_server.image_requests == []


@pytest.mark.slow
def test_second_store_follows_the_activity_stream_of_the_first(
    limner, iiif_server, other_iiif_server, tmp_path
):
    books = [iiif_server.add_book(name, ["red"]) for name in "ab"]
    limner.update_settings(public_url=other_iiif_server.url)
    limner.enrich_sources(*books, public=True)
    client = limner.create_client()

    def forward_request(request):
        response = client.get(request.path, base_url=other_iiif_server.url)
        return FakeResponse(response.status_code, response.data)

    other_iiif_server.intercept_request = forward_request
    (tmp_path / "follower").mkdir()
    follower = LimnerHarness(tmp_path / "follower")
    follower.update_settings(private_hosts=iiif_server.host)
    follower.enrich_sources(f"{other_iiif_server.url}/iiif/activity")
    assert list_labels(follower) == ["a-0", "b-0"]

    limner.run_command("unpublish", books[0])
    limner.enrich_sources(iiif_server.add_book("c", ["blue"]), public=True)
    other_iiif_server.requests.clear()
    assert get_nonzero_counts(follower.sync_sources()) == {"done": 1, "unchanged": 1}
    assert list_labels(follower) == ["b-0", "c-0"]
    assert len(other_iiif_server.requests) == 3
    follower.close()
