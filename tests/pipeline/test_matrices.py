"""Findings that move as matrices, and vectors that identical images share."""

import numpy as np
import pytest
from hypothesis import given, settings, strategies
from sqlalchemy import select

from limner.sdk import Tag, TagMatrix, VectorMatrix
from limner.store import recipes, tables
from limner.store.finding_writer import FindingWriter
from limner.store.findings import load_findings
from limner.store.pipeline_pictures import load_pictures_by_id
from tests.support.iiif_server import create_image
from tests.support.limner import get_nonzero_counts

SLUGS = ["a", "b", "c", "d"]


def create_copies(directory, colours):
    directory.mkdir()
    for index, colour in enumerate(colours):
        create_image(colour, (16, 16)).save(directory / f"{index:03}.png")
    return directory


def load_vectors(limner):
    query = select(tables.vectors.c.data).order_by(tables.vectors.c.picture_id)
    with limner.open_application().database.read() as connection:
        return [np.frombuffer(data, "<f2").tolist() for data in connection.scalars(query)]


@pytest.mark.both_databases
def test_identical_images_are_encoded_once(limner, tmp_path, analyzed_counts):
    # A changed setting gives the plugin a new instance, which remembers no vectors.
    limner.update_settings(plugins__mean_encoder__threshold=0.1)
    first = create_copies(tmp_path / "first", ["red", "blue"] * 30)
    assert get_nonzero_counts(limner.enrich_sources(first, plugins="mean-encoder")) == {"done": 60}
    assert analyzed_counts == {"mean-encoder": 2}

    limner.update_settings(plugins__mean_encoder__threshold=0.2)
    second = create_copies(tmp_path / "second", ["blue", "lime"])
    assert get_nonzero_counts(limner.enrich_sources(second, plugins="mean-encoder")) == {"done": 2}
    assert analyzed_counts == {"mean-encoder": 3}
    red, green, blue = (255 * np.eye(3)).tolist()
    assert load_vectors(limner) == [red, blue] * 30 + [blue, green]


def test_regions_of_identical_images_keep_their_own_vectors(limner, tmp_path):
    image = create_image("red", (64, 64))
    image.paste("blue", (32, 0, 64, 64))
    for name in ("a.png", "b.png"):
        image.save(tmp_path / name)

    limner.enrich_sources(tmp_path, plugins="halves,mean-encoder")

    assert load_vectors(limner) == [[127.5, 0, 127.5]] * 2 + [[0, 0, 255], [255, 0, 0]] * 2


def test_invalid_row_of_matrix_fails_only_its_pictures(limner, tmp_path):
    scans = create_copies(tmp_path / "scans", ["red", "black", "blue", "black"])

    job = limner.enrich_sources(scans, plugins="mean-encoder")

    assert get_nonzero_counts(job) == {"done": 2, "failed": 2}
    assert [problem.canvas for problem in job.problems] == ["001.png", "003.png"]
    assert "not all 0" in job.problems[0].cause


@pytest.mark.both_databases
def test_tag_matrix_is_stored_like_its_findings(limner, scans):
    limner.enrich_sources(scans, plugins="spot")
    application = limner.open_application()
    matrix = TagMatrix.from_scores(SLUGS, np.random.default_rng(0).random((3, 4)), [2, 0, 9])

    with application.database.write() as connection:
        recipe = recipes.register_plugin(connection, application.registry.create_plugin("spot"))
        picture_ids = connection.scalars(select(tables.pictures.c.id)).all()
        pictures = list(load_pictures_by_id(connection, picture_ids).values())
        FindingWriter(connection).replace_findings(recipe, pictures, [1, 2, 3], matrix)
        stored = load_findings(connection, recipe, picture_ids)

    assert list(stored.values()) == matrix.to_findings()
    assert list(map(len, stored.values())) == [2, 0, 4]


@settings(max_examples=50)
@given(
    strategies.lists(strategies.tuples(*[strategies.sampled_from([0, 0.25, 1])] * 4), min_size=1),
    strategies.integers(0, 5),
)
def test_tag_matrix_keeps_best_labels_in_order(scores, top):
    expected = [sorted(map(Tag, SLUGS, row), key=lambda tag: -tag.score)[:top] for row in scores]

    assert TagMatrix.from_scores(SLUGS, scores, top).to_findings() == expected


@pytest.mark.parametrize("value", [float("nan"), -0.1, 1.1])
def test_tag_matrix_rejects_invalid_score(value):
    with pytest.raises(ValueError, match=f"between 0 and 1, got {value}"):
        TagMatrix.from_scores(SLUGS, [[0.9, 0.5, 0.5, value]], 1)


@pytest.mark.parametrize("row", [[0, -0.0], [1, float("nan")], [1, 70_000], [1, -float("inf")]])
def test_vector_matrix_rejects_invalid_row(row):
    with pytest.raises(ValueError, match="finite"):
        VectorMatrix([[1, -1], row])
