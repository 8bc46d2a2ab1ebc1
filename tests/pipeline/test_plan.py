"""The set-based staleness checks, compared with `Plan`'s decision for each picture."""

import random
from dataclasses import replace
from itertools import combinations, product

import pytest
from sqlalchemy import delete, select, update

from limner.pipeline.job_requests import build_plan
from limner.pipeline.plan import Plan
from limner.store.pipeline_pictures import load_pictures_by_canvas
from limner.store.result_fingerprints import find_current_canvas_ids
from limner.store.tables import canvases, pictures, results

pytestmark = [pytest.mark.both_databases, pytest.mark.slow]

PLUGIN_NAMES = ["halves", "colour", "describe", "title"]
PICTURE_CHANGES = (
    *({"digest": 7}, {"digest": None}, {"digest_key": None}, {"image_key": 7}),
    *({"gone": True}, {"forgotten": True}, {"withheld": True}),
)


@pytest.fixture
def app(limner, iiif_server, scans):
    """A store of remote and local images, with regions."""
    limner.enrich_sources(iiif_server.add_book(), scans, plugins=",".join(PLUGIN_NAMES))
    return limner.open_application()


def list_plans(app):
    """List a plan for each subset of the plugins."""
    steps = build_plan(app, PLUGIN_NAMES)[0].steps.values()
    return [Plan(subset) for size in range(1, 5) for subset in combinations(steps, size)]


def load_all_pictures(connection):
    canvas_ids = connection.scalars(select(canvases.c.id)).all()
    return load_pictures_by_canvas(connection, canvas_ids, with_metadata=True)


def apply_random_change(connection, generator):
    picture_id, plugin_id = generator.choice(
        connection.execute(select(results.c.picture_id, results.c.plugin_id)).all()
    )
    key = {"picture_id": picture_id, "plugin_id": plugin_id}
    statements = [
        delete(results).filter_by(**key),
        update(results).filter_by(**key).values(fingerprint=7),
        update(pictures).filter_by(id=picture_id).values(generator.choice(PICTURE_CHANGES)),
        update(pictures).filter_by(id=picture_id).values(generator.choice(PICTURE_CHANGES)),
        update(pictures)
        .where(pictures.c.id == picture_id, pictures.c.parent_id.is_not(None))
        .values(crop=[0.1, 0.1, 0.3, 0.3]),
    ]
    connection.execute(generator.choice(statements))


def test_find_current_canvas_ids_agrees_with_list_stale_steps(app):
    plans = list_plans(app)
    generator = random.Random(0)
    outcomes = set()
    with app.database.write() as connection:
        for _ in range(25):
            savepoint = connection.begin_nested()
            for _ in range(6):
                apply_random_change(connection, generator)
            pictures_by_canvas = load_all_pictures(connection)
            for plan in plans:
                recipes = [step.recipe for step in plan.steps.values()]
                current_ids = find_current_canvas_ids(connection, pictures_by_canvas, recipes)
                for canvas_id, members in pictures_by_canvas.items():
                    is_current = bool(members) and plan.get_first_queue(members) is None
                    outcomes.add((is_current, canvas_id in current_ids))
                    if canvas_id in current_ids:
                        assert is_current
                    elif is_current:
                        assert plan.reads_metadata
            savepoint.rollback()
    assert outcomes >= {(True, True), (False, False)}


def test_compute_fingerprints_equals_compute_fingerprint(app):
    with app.database.read() as connection:
        everything = [
            item for members in load_all_pictures(connection).values() for item in members
        ]
    images = [picture for picture in everything if not picture.crop]
    for step in list_plans(app)[-1].steps.values():
        for batch in (everything, images, []):
            digests = [None, -(2**63), *(picture.digest for picture in batch)][: len(batch)]
            expected = list(map(step.compute_fingerprint, batch, digests))
            assert step.compute_fingerprints(batch, digests) == expected


def test_get_new_image_queue_equals_get_first_queue(app):
    with app.database.read() as connection:
        images = [members[0] for members in load_all_pictures(connection).values()]
    plans = list_plans(app)
    step = plans[1].local_steps[0]
    region_inputs = replace(step.recipe.inputs, on_images=False)
    plans.append(Plan([replace(step, recipe=replace(step.recipe, inputs=region_inputs))]))
    for plan, image, needs_identity in product(plans, images, [False, True]):
        placeholder = replace(
            image, digest=None, last_digest=None, fingerprints={}, needs_identity=needs_identity
        )
        queue = plan.get_new_image_queue(image.image, needs_identity=needs_identity)
        assert queue == plan.get_first_queue([placeholder])
