"""Drawing, reviewing and reporting an audit."""

import os
import pty
import termios
import tty
from collections import Counter, defaultdict

import numpy as np
import pytest
from sqlalchemy import func, select

from limner.review.audit import population, queue
from limner.sdk import Box, Label, Tag
from limner.store.tables import audit_members
from tests.support.limner import STAFF_HEADERS, wait_until
from tests.support.tagging import store_tags
from tests.support.vectors import fill_store

LABELS = [
    Label("mill", {"en": "mill", "nl": "molen"}, notes={"en": "Any mill.", "nl": "Een molen."})
]


def create_tags(index):
    """Return 40 correct `mill`, 10 wrong `mine` and 1 wrong `kiln` tags that reach 0.5."""
    tags = [Tag("faint", 0.2)]
    if index < 40:
        tags += [Tag("mill", 0.9, Box(0, 0, 0.5, 0.5)), Tag("mill", 0.55, Box(0.5, 0, 0.5, 0.5))]
    if 30 <= index < 40:
        tags.append(Tag("mine", 0.6))
    if index == 40:
        tags.append(Tag("kiln", 0.6))
    return tags


@pytest.fixture
def application(limner):
    application = limner.open_application()
    fill_store(application, "first", np.ones((35, 2)), public=True)
    fill_store(application, "second", np.ones((15, 2)), start_index=35, public=True)
    store_tags(application, create_tags, labels=LABELS)
    return application


def lease_items(api, limit=1000, **options):
    return api.post("audits/motifs/next", limit=limit, **options)["items"]


def decide_items(api, items):
    """Accept the `mill` tags of `items`, reject the others, and return the reviews."""
    ids_by_tag = defaultdict(list)
    for item in items:
        ids_by_tag[item["tag"]].append(item["picture"]["id"])
    return [
        api.submit_review("accept" if tag == "motifs:mill" else "reject", tag, *picture_ids)
        for tag, picture_ids in ids_by_tag.items()
    ]


@pytest.fixture
def items(api, application):
    """Draw an audit, which has all 51 tags, and return them."""
    api.post("audits/motifs")
    return lease_items(api)


def select_fields(document, *names):
    return tuple(document[name] for name in names)


@pytest.mark.both_databases
def test_report_of_complete_audit(api, items):
    decide_items(api, items)
    report = api.get("audits/motifs")

    assert select_fields(report, "state", "population", "sample") == ("reviewed", 51, 51)
    assert select_fields(report, "precision", "interval") == (0.7843, [0.7843, 0.7843])
    assert select_fields(report, "pictures", "untagged", "coverage") == (50, 10, 0.8)
    assert select_fields(report, "tags_per_picture", "outdated", "warnings") == (0.8, [], [])
    assert [
        select_fields(label, "label", "reviewed", "correct", "below_average")
        for label in report["worst_labels"]
    ] == [("mine", 10, 0, True), ("kiln", 1, 0, False)]
    assert [
        select_fields(row, "threshold", "tags", "precision", "coverage")
        for row in report["thresholds"]
    ] == [(0.5, 51, 0.7843, 0.82), (0.9, 40, 1.0, 0.8)]


def test_draw_includes_every_tag_equally_often_and_in_random_order(application):
    random = np.random.default_rng(0)
    with application.database.read() as connection:
        samples = [
            population.draw_sample(connection, application.search.columns, "motifs", "", 17, random)
            for _ in range(120)
        ]
    counts = Counter(member for sample in samples for member in sample.members)

    assert {len(set(sample.members)) for sample in samples} == {17}
    assert len(counts) == 51
    assert 22 <= min(counts.values()) <= max(counts.values()) <= 58
    assert len({sample.members[0] for sample in samples}) > 35


def test_draw_includes_tags_reviewed_earlier_but_not_added_ones(limner, api, application):
    ids = [picture.id for picture in limner.list_pictures()]
    api.submit_review("reject", "motifs:mine", *ids[30:40])
    api.submit_review("accept", "motifs:faint", ids[0])
    api.submit_review("add", "motifs:mill", ids[49])
    api.post("audits/motifs")
    items = lease_items(api)
    decide_items(api, items)

    assert len(items) == 41
    assert select_fields(api.get("audits/motifs"), "reviewed", "correct") == (51, 40)


def test_decisions_count_only_up_to_first_undecided_tag(api, items):
    (review,) = decide_items(api, items[3:4])
    decide_items(api, items[:3] + items[4:20])
    api.post(f"reviews/{review['id']}/undo")
    report = api.get("audits/motifs")

    assert select_fields(report, "state", "reviewed", "to_review") == ("reviewing", 3, 32)
    assert report["warnings"] == [
        "Decisions that count only once the tags before them are decided: 16."
    ]
    assert lease_items(api, 1) == items[3:4]


@pytest.mark.both_databases
def test_concurrent_reviewers_get_different_tags(api, application, monkeypatch):
    def lease_positions(client, **options):
        return [item["position"] for item in lease_items(api, 3, client=client, **options)]

    api.post("audits/motifs", size=7)

    assert lease_positions("a") == [0, 1, 2]
    assert lease_positions("a", headers=api.create_auth_headers("Desk 2")) == [3, 4, 5]
    assert lease_positions("a") == [0, 1, 2]
    assert lease_positions("b") == [6]
    assert lease_positions("c") == [6]
    monkeypatch.setattr(queue, "LEASE_SECONDS", -1)
    assert lease_positions("c") == [0, 1, 2]


@pytest.mark.both_databases
def test_taken_down_picture_leaves_sample(api, application, items):
    kiln = next(item for item in items if item["tag"] == "motifs:kiln")
    api.post("forget", targets=[kiln["picture"]["id"]])
    decide_items(api, lease_items(api))
    report = api.get("audits/motifs")

    assert select_fields(report, "state", "sample", "removed") == ("reviewed", 50, 1)
    assert report["interval"] == [0.8, 0.8]
    with application.database.read() as connection:
        assert connection.scalar(select(func.count()).select_from(audit_members)) == 50


def test_start_resumes_audit_unless_new_is_set(api, items):
    decide_items(api, items[:5])

    assert api.post("audits/Motifs", size=200)["reviewed"] == 5
    assert "has an audit of 51 tags" in api.post("audits/motifs", 400, size=10)["detail"]
    assert api.post("audits/motifs", size=10, new=True)["sample"] == 10


@pytest.mark.both_databases
def test_audit_of_source_is_separate(api, items):
    source = "https://library.test/second"
    (manifest,) = api.get("manifests", source=source)["items"]
    report = api.post("audits/motifs", source=manifest["id"])
    untagged = api.get("audits/motifs/untagged", source=source, limit=5)
    remaining = api.get("audits/motifs/untagged", source=source, cursor=untagged["next"])

    assert select_fields(report, "source", "population", "pictures") == (source, 11, 15)
    assert api.get("audits/motifs")["population"] == 51
    assert sorted(int(item["label"]) for item in untagged["items"] + remaining["items"]) == list(
        range(41, 50)
    )


@pytest.mark.both_databases
@pytest.mark.parametrize(
    ("change", "expected", "undo"),
    [
        ({"withhold": ["mine"]}, (41, 40), {"restore": ["mine"]}),
        ({"threshold": 0.9}, (40, 40), {"threshold": 0.5}),
    ],
)
def test_stricter_policy_gives_optimistic_precision(api, items, change, expected, undo):
    decide_items(api, items)
    api.post("policies/motifs", **change)
    report = api.get("audits/motifs")

    assert select_fields(report, "outdated", "precision") == (["policy"], 0.7843)
    assert select_fields(report["after_changes"], "reviewed", "correct") == expected
    assert "optimistic" in report["warnings"][1]
    api.post("policies/motifs", **undo)
    assert select_fields(api.get("audits/motifs"), "outdated", "after_changes") == ([], None)


def test_lower_threshold_outdates_audit_without_estimate(api, items):
    decide_items(api, items)
    api.post("policies/motifs", threshold=0.1)

    assert select_fields(api.get("audits/motifs"), "outdated", "after_changes") == (
        ["policy"],
        None,
    )


def test_new_model_outdates_audit_but_lets_it_finish(api, application, items):
    store_tags(application, lambda index: [Tag("mine", 0.7)], version="2")

    assert api.get("audits/motifs")["outdated"] == ["model"]
    assert {(item["tag"], item["accept_action"]) for item in lease_items(api)} == {
        ("motifs:mill", "add"),
        ("motifs:kiln", "add"),
        ("motifs:mine", "accept"),
    }


def test_many_new_pictures_outdate_audit(api, application, items):
    for name, start_index, expected in (("third", 50, []), ("fourth", 54, ["pictures"])):
        fill_store(application, name, np.ones((4, 2)), start_index=start_index)
        store_tags(application, create_tags, labels=LABELS)
        assert api.get("audits/motifs")["outdated"] == expected


def test_audit_under_reviewed_policy_samples_unpublished_tags(api, application):
    api.post("policies/motifs", publish="reviewed")
    report = api.post("audits/motifs")

    assert select_fields(report, "population", "coverage") == (51, 0)
    assert "publishes no tag by its score" in report["warnings"][0]


@pytest.mark.parametrize(
    ("plugin", "body", "status", "message"),
    [
        ("nothing", {}, 404, "No plugin 'nothing' has run"),
        ("motifs", {"size": 0}, 400, "`size` must be between 1 and 10,000, got 0"),
        ("motifs", {"source": "https://library.test/x"}, 404, "does not know"),
        ("embedding", {}, 400, "has no tag to audit: on 50 pictures"),
    ],
)
def test_draw_rejects_invalid_request(api, application, plugin, body, status, message):
    api.post("policies/embedding", threshold=1)

    assert message in api.post(f"audits/{plugin}", status, **body)["detail"]


@pytest.mark.parametrize(
    ("accepted", "expected"),
    [("fr, nl-BE;q=0.8, en;q=0.5", ("Een molen.", "nl")), ("fr", ("Any mill.", "en"))],
)
def test_item_has_scope_note_in_language_of_reader(api, items, accepted, expected):
    leased = lease_items(api, headers=STAFF_HEADERS | {"Accept-Language": accepted})
    mill = next(item for item in leased if item["tag"] == "motifs:mill")

    assert select_fields(mill, "note", "note_language") == expected


@pytest.mark.slow
def test_command_lists_tags_as_json_and_resumes(limner, application):
    items = limner.run_json_command("audit", "motifs")["items"]
    for action, slug in (("accept", "mill"), ("reject", "mine"), ("reject", "kiln")):
        ids = [item["picture"]["id"] for item in items if item["tag"] == f"motifs:{slug}"]
        limner.run_command("review", action, f"motifs:{slug}", *ids)
    output = limner.run_command("audit", "motifs").stdout

    assert "Precision        0.78 (exact)" in output
    assert "limner policy motifs --withhold LABEL" in output
    assert len(limner.run_json_command("audit", "motifs", "--untagged", 99)["items"]) == 10


@pytest.mark.slow
def test_command_asks_for_decisions_in_terminal(limner, api, application):
    def answer_prompt(prompt, answer):
        output = b""
        while prompt not in output:
            output += os.read(controller, 4096)
        os.write(controller, answer)

    api.post("audits/motifs")
    items = lease_items(api)
    decide_items(api, items[:-2])
    is_correct = [item["tag"] == "motifs:mill" for item in items[-2:]]
    keys = [b"y" if correct else b"n" for correct in is_correct]
    with application.database.write() as connection:
        connection.execute(audit_members.update().values(leased_at=None))
    controller, terminal = pty.openpty()
    process = limner.start_command("audit", "motifs", stdin=terminal, stdout=terminal)
    os.close(terminal)
    for key in (b"n" if is_correct[0] else b"y", b"u", *keys):
        answer_prompt(b"[q] stop", b"")
        # Switching to raw mode discards earlier input.
        wait_until(lambda: not termios.tcgetattr(controller)[tty.LFLAG] & termios.ICANON)
        os.write(controller, key)
    answer_prompt(b"Withhold mine, of which 0 of 10 are right?", b"y\n")
    answer_prompt(b"Threshold [0.5]", b"0.9\n")
    answer_prompt(b"this audit is at", b"")
    _, errors = process.communicate(timeout=60)
    os.close(controller)
    report = api.get("audits/motifs")

    assert (process.returncode, errors.strip()) == (0, "")
    assert select_fields(report, "state", "correct") == ("reviewed", 40)
    assert select_fields(report["policy"], "threshold", "withheld") == (0.9, ["mine"])
