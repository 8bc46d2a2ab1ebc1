"""The batched updates of the embedded indexes, against what the store holds."""

from random import Random

import numpy as np
import pytest
from sqlalchemy import delete, update

from limner.search.indexes import column_updates, fulltext, vector
from limner.search.indexes.fulltext import FullTextIndex
from limner.store import change_log
from limner.store.records import iter_records, load_vectors
from limner.store.tables import canvases, manifests, tags, texts, vectors
from limner.store.visibility import Audience
from tests.support.vectors import fill_store, update_search_index

pytestmark = [pytest.mark.slow, pytest.mark.both_databases]

PICTURE_COUNT = 60
WORDS = ["mill", "harbour", "東京", "Haag"]


def apply_random_change(connection, random):
    """Change a few scattered pictures or most of them. Each has the ID of its canvas."""
    ids = random.sample(range(1, PICTURE_COUNT + 1), random.choice([1, 8, 50]))
    word = random.choice(WORDS)
    data = np.array([random.gauss(0, 1) for _ in range(8)], "<f2").tobytes()
    canvas_update = update(canvases).where(canvases.c.id.in_(ids))
    manifest_update = update(manifests).values(private_metadata=[["Note", word]])
    statement = random.choice(
        [
            canvas_update.values(label=word, metadata=None),
            canvas_update.values(metadata=[["Title", f'a "{word}"']]),
            canvas_update.values(private_metadata=[["Note", word]]),
            canvas_update.values(credits={"rights": word}),
            manifest_update,
            update(texts).where(texts.c.picture_id.in_(ids)).values(value=word, accepted=True),
            update(tags).where(tags.c.picture_id.in_(ids)).values(score=random.random()),
            update(vectors).where(vectors.c.picture_id.in_(ids)).values(data=data),
            delete(vectors).where(vectors.c.picture_id.in_(ids[:8])),
        ]
    )
    connection.execute(statement)
    changed_ids = range(1, PICTURE_COUNT + 1) if statement is manifest_update else ids
    change_log.mark_canvases_changed(connection, changed_ids)


def assert_fulltext_matches(application, records):
    index = FullTextIndex(application.search.index_directory)
    mask = np.ones(PICTURE_COUNT + 1, bool)
    for audience in Audience:
        is_staff = audience is Audience.STAFF
        content_by_id = {
            record.id: str(
                [record.label, record.metadata, record.private_metadata if is_staff else ""]
                + [text.value for text in record.texts if text.published or is_staff]
            )
            for record in records
        }
        for word in WORDS:
            expected_ids = [key for key, content in content_by_id.items() if word in content]
            assert sorted(index.search_text(word, audience, mask, 100)) == expected_ids


def assert_vectors_match(application):
    space = application.search.get_space()
    expected = np.zeros((PICTURE_COUNT + 1, 8))
    with application.database.read() as connection:
        for picture_id, row in load_vectors(connection, space.id, range(len(expected))).items():
            expected[picture_id] = np.rint(row * (127 / abs(row).max()))
    actual = np.fromfile(application.search.index_directory / f"{space.name}.int8", np.int8)
    assert actual.tolist() == expected.ravel().tolist()


def assert_columns_match(application, records):
    with application.database.read() as connection:
        columns = application.search.columns.get_columns(connection)
    actual_rights = [columns.rights[code] for code in columns["rights"][1:]]
    assert actual_rights == [record.credits.rights for record in records]
    expected_tags = [
        (record.id, np.float32(tag.score))
        for record in records
        for tag in record.tags
        if tag.published
    ]
    actual_tags = zip(columns.tags["picture"], columns.tags["score"], strict=True)
    assert sorted(actual_tags) == sorted(expected_tags)


def test_indexes_equal_store_after_random_changes(limner, monkeypatch):
    for module in (column_updates, fulltext, vector):
        monkeypatch.setattr(module, "_BATCH_SIZE", 16)
    monkeypatch.setattr(fulltext, "_CHANGES_PER_TRANSACTION", 25)
    random = Random(0)
    application = limner.open_application()
    initial_vectors = np.random.default_rng(0).normal(size=(PICTURE_COUNT, 8))
    fill_store(application, "a", initial_vectors, public=True)

    for _ in range(20):
        update_search_index(application)
        records = list(iter_records(application.database, Audience.STAFF))
        assert_fulltext_matches(application, records)
        assert_vectors_match(application)
        assert_columns_match(application, records)
        with application.database.write() as connection:
            apply_random_change(connection, random)
            apply_random_change(connection, random)
