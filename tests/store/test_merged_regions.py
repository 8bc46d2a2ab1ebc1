"""Several region detectors on one page: one picture stays one, with its ID and its decisions."""

import random
from itertools import permutations

import pytest
from sqlalchemy import select

from limner.sdk import Region, Tag, Text
from limner.store.tables import merged_detections
from limner.store.visibility import Audience
from tests.support.limner import STAFF_HEADERS, get_nonzero_counts
from tests.support.newspapers import (
    Faces,
    Kinds,
    Loose,
    Reader,
    Tight,
    create_box,
    create_pages,
    create_region,
    load_stored_findings,
    save_findings,
)

STRIP, LEFT, RIGHT = (0, 0, 90, 30), (2, 5, 40, 20), (50, 5, 30, 20)
PANELS = [create_region(LEFT, text="left", score=0.7), create_region(RIGHT, text="right")]
COMICS = [create_region(STRIP, "comics", "strip")]
both_databases = pytest.mark.both_databases


@pytest.fixture
def application(limner):
    application = limner.open_application()
    create_pages(application, public=True)
    return application


def list_regions(limner, audience=Audience.STAFF):
    return [picture for picture in limner.list_pictures(audience) if picture.region]


def get_ids(limner):
    return {picture.region: picture.id for picture in list_regions(limner)}


def describe_picture(picture):
    tags = [f"{tag.plugin}:{tag.label}" for tag in picture.tags if tag.published]
    return picture.region, sorted(tags), [text.value for text in picture.texts]


def describe_regions(limner):
    return sorted(map(describe_picture, list_regions(limner)))


@both_databases
@pytest.mark.parametrize("order", [1, -1])
def test_strip_and_its_panels_are_one_picture(limner, application, order):
    for plugin, regions in [(Tight, PANELS), (Kinds, COMICS)][::order]:
        save_findings(application, plugin, regions)

    assert describe_regions(limner) == [(STRIP, ["kinds:comics", "tight:picture"], ["strip"])]
    assert [tag.score for tag in list_regions(limner)[0].tags] == [0.9, 0.9]
    assert load_stored_findings(application, Tight) == PANELS
    assert load_stored_findings(application, Kinds) == COMICS


def test_larger_box_wins_between_equal_detectors(limner, application):
    save_findings(application, Tight, [create_region(STRIP)])
    save_findings(application, Loose, PANELS)

    assert describe_regions(limner) == [(STRIP, ["loose:picture", "tight:picture"], ["left"])]


def test_box_around_two_classified_pictures_tags_both(limner, application):
    save_findings(application, Tight, [create_region(STRIP)])
    save_findings(
        application, Kinds, [create_region(LEFT, "photograph"), create_region(RIGHT, "comics")]
    )

    assert describe_regions(limner) == [
        (LEFT, ["kinds:photograph", "tight:picture"], []),
        (RIGHT, ["kinds:comics", "tight:picture"], []),
    ]
    assert load_stored_findings(application, Tight) == [create_region(STRIP)]


def test_classified_part_of_picture_does_not_crop_it(limner, application):
    save_findings(application, Tight, [create_region(STRIP)])
    save_findings(application, Kinds, [create_region(RIGHT, "photograph")])

    assert describe_regions(limner) == [(STRIP, ["kinds:photograph", "tight:picture"], [])]


def test_neighbours_and_details_stay_separate(limner, application):
    save_findings(application, Kinds, COMICS)
    save_findings(application, Tight, [create_region((0, 25, 50, 50))])
    save_findings(application, Faces, [create_region(LEFT, "face")])

    assert sorted(get_ids(limner)) == [STRIP, (0, 25, 50, 50), LEFT]


def test_boxed_tag_keeps_its_position_in_merged_region(limner, application):
    region = Region(create_box(*LEFT), 1, [Tag("picture", 1, create_box(50, 50, 50, 50))])
    save_findings(application, Tight, [region])
    save_findings(application, Kinds, COMICS)

    assert [tag.box for tag in list_regions(limner)[0].tags] == [(22, 15, 20, 10), None]


@both_databases
def test_ids_survive_adding_rerunning_and_dropping_detector(limner, application):
    save_findings(application, Tight, PANELS)
    panel_ids, panels = get_ids(limner), describe_regions(limner)
    for plugin, regions in [(Kinds, COMICS), (Tight, PANELS[::-1]), (Kinds, COMICS)]:
        save_findings(application, plugin, regions)
        assert get_ids(limner) == {STRIP: panel_ids[LEFT]}
    response = limner.create_client().get(f"/api/v1/pictures/{panel_ids[RIGHT]}")
    assert response.json["id"] == panel_ids[LEFT]

    save_findings(application, Kinds, [])
    assert (get_ids(limner), describe_regions(limner)) == (panel_ids, panels)


def test_id_survives_dropping_its_first_detector(limner, application):
    save_findings(application, Tight, PANELS)
    save_findings(application, Kinds, COMICS)
    merged_ids = get_ids(limner)
    save_findings(application, Tight, [])

    assert get_ids(limner) == merged_ids
    assert describe_regions(limner) == [(STRIP, ["kinds:comics"], ["strip"])]


@both_databases
@pytest.mark.slow
def test_reviews_follow_merge_and_split(limner, application):
    save_findings(application, Tight, PANELS)
    panel_ids = get_ids(limner)
    limner.run_command("review", "add", "own:left", panel_ids[LEFT], "--new-label")
    limner.run_command("review", "add", "own:right", panel_ids[RIGHT], "--new-label")
    save_findings(application, Kinds, COMICS)
    limner.run_command("review", "reject", "tight:picture", panel_ids[RIGHT])
    assert describe_regions(limner)[0][1] == ["kinds:comics", "own:left", "own:right"]

    save_findings(application, Kinds, [])
    assert [tags for _, tags, _ in describe_regions(limner)] == [["own:left"], ["own:right"]]


@pytest.mark.slow
def test_relabelled_region_keeps_label_after_both_detectors_rerun(limner, application):
    save_findings(application, Kinds, COMICS)
    limner.run_command("review", "replace", "kinds:comics", "advertisement", get_ids(limner)[STRIP])
    save_findings(application, Tight, PANELS)
    save_findings(application, Kinds, [create_region((0, 0, 88, 31), "comics")])

    assert describe_regions(limner)[0][1] == ["kinds:advertisement", "tight:picture"]


@both_databases
@pytest.mark.slow
@pytest.mark.parametrize("is_merged_first", [False, True])
def test_takedown_of_panel_covers_strip_until_undone(limner, application, is_merged_first):
    save_findings(application, Tight, PANELS)
    right_id = get_ids(limner)[RIGHT]
    if is_merged_first:
        save_findings(application, Kinds, COMICS)
    limner.run_command("forget", right_id)
    if not is_merged_first:
        save_findings(application, Kinds, COMICS)

    assert get_ids(limner) == {}
    assert limner.list_pictures(Audience.VISITOR) == []
    with application.database.read() as connection:
        assert set(connection.scalars(select(merged_detections.c.findings))) == {None}
    save_findings(application, Kinds, [])
    assert RIGHT not in get_ids(limner)

    limner.run_command("forget", right_id, "--undo")
    save_findings(application, Tight, PANELS)
    assert [tags for _, tags, _ in describe_regions(limner)] == [["tight:picture"]] * 2
    assert len(list_regions(limner, Audience.VISITOR)) == 2


@pytest.mark.slow
def test_rejected_line_does_not_return_as_nearby_text_after_split(limner, application):
    save_findings(application, Reader, [Text("left", box=create_box(*LEFT))])
    save_findings(application, Tight, PANELS)
    save_findings(application, Kinds, COMICS)
    limner.run_command("review", "reject", "reader:text", limner.list_pictures()[0].id)
    save_findings(application, Kinds, [])

    assert [texts for _, _, texts in describe_regions(limner)] == [[], ["right"]]


def create_random_regions(generator, label):
    return [
        create_region(
            [generator.randrange(50) for _ in "xy"] + [generator.randrange(5, 50) for _ in "wh"],
            label,
            f"{label} {index}",
        )
        for index in range(generator.randrange(5))
    ]


@pytest.mark.slow
def test_result_is_independent_of_order_and_earlier_results(limner):
    application = limner.open_application()
    create_pages(application, 6)
    generator = random.Random(0)
    labels = {Kinds: "comics", Tight: "picture", Loose: "picture"}
    for _ in range(4):
        regions = {plugin: create_random_regions(generator, labels[plugin]) for plugin in labels}
        for picture_id, plugins in enumerate(permutations(labels), 1):
            for plugin in plugins:
                save_findings(application, plugin, regions[plugin], picture_id)
            for plugin in plugins:
                assert load_stored_findings(application, plugin, picture_id) == regions[plugin]
        pictures = list_regions(limner)
        pages = [
            sorted(describe_picture(item) for item in pictures if item.label == str(number))
            for number in range(6)
        ]
        assert pages == [pages[0]] * 6


@pytest.mark.slow
def test_jobs_merge_regions_and_repeat_no_work(limner, scans, analyzed_counts):
    source, plugins = scans / "1.jpg", "strip,panels,colour"
    limner.enrich_sources(source, plugins="panels,colour")
    first_ids = set(get_ids(limner).values())
    limner.enrich_sources(source, plugins=plugins)
    (region,) = list_regions(limner)
    assert region.id in first_ids
    assert describe_picture(region)[1] == ["colour:red", "panels:picture", "strip:comics"]

    assert get_nonzero_counts(limner.enrich_sources(source, plugins=plugins)) == {"unchanged": 1}
    assert analyzed_counts == {"panels": 1, "strip": 1, "colour": 4}

    limner.run_command("forget", region.id)
    limner.run_command("forget", region.id, "--undo")
    limner.enrich_sources(source, plugins=plugins)
    response = limner.create_client().get(f"/api/v1/pictures/{region.id}", headers=STAFF_HEADERS)
    assert {tag["plugin"] for tag in response.json["tags"]} == set(plugins.split(","))
