"""One suite for both search backends, on precomputed vectors whose neighbours are known.

To run it against another server: `LIMNER_SEARCH_URL=… .venv/bin/pytest tests/search`.
"""

import shutil
from collections import Counter

import numpy as np
import pytest

from limner.errors import NotFoundError, UsageError
from limner.search.engine import Query
from limner.search.filters import Filters
from limner.store import change_log, identifiers
from limner.store.visibility import Audience
from tests.support.vectors import fill_store, update_search_index

STAFF = Audience.STAFF
VISITOR = Audience.VISITOR
PICTURE_COUNT = 2000
PUBLIC_COUNT = 50
VECTORS = (np.random.default_rng(0).normal(size=(PICTURE_COUNT, 64)) + 1).astype(np.float16)
UNIT_VECTORS = VECTORS / np.linalg.norm(VECTORS.astype(np.float32), axis=1, keepdims=True)
PUBLIC_MANIFEST_UID = identifiers.compute_uid("https://library.test/open", 0)
ALL_NUMBERS = range(PICTURE_COUNT)
PUBLIC_NUMBERS = range(PUBLIC_COUNT)
PRIVATE_NUMBERS = range(PUBLIC_COUNT, PICTURE_COUNT)

# The filters, the audience, and the numbers of the pictures that are in scope.
SCOPE_CASES = [
    (Filters(), STAFF, ALL_NUMBERS),
    (Filters(["embedding:even"]), STAFF, ALL_NUMBERS[::2]),
    (Filters(["embedding:even", "Embedding: Rare"]), STAFF, ALL_NUMBERS[::100]),
    (Filters(["embedding:unsure"]), STAFF, []),
    (Filters(manifests=[PUBLIC_MANIFEST_UID]), STAFF, PUBLIC_NUMBERS),
    (Filters(rights="https://rights.test/closed"), STAFF, PRIVATE_NUMBERS),
    (
        Filters(year_from=1815, year_to=1816),
        STAFF,
        [number for number in ALL_NUMBERS if 6 <= number % 50 <= 16],
    ),
    (
        Filters(year_from=1815, year_to=1826, within=True),
        STAFF,
        [number for number in ALL_NUMBERS if 15 <= number % 50 <= 17],
    ),
    (Filters(source="https://library.test/closed"), STAFF, PRIVATE_NUMBERS),
    (Filters(source="https://library.test/none"), STAFF, []),
    (Filters(), VISITOR, PUBLIC_NUMBERS),
    (Filters(["embedding:rare"]), VISITOR, [0]),
    (Filters(rights="https://rights.test/closed"), VISITOR, []),
]


@pytest.fixture(
    params=[
        pytest.param("sqlite", marks=pytest.mark.slow),
        pytest.param("postgresql", marks=pytest.mark.services),
        pytest.param("server", marks=pytest.mark.services),
    ]
)
def application(limner, request):
    """Store VECTORS, of which the first PUBLIC_COUNT are public. Picture n has the label n."""
    if request.param == "postgresql":
        limner.update_settings(database_url=request.getfixturevalue("postgres").create_database())
    if request.param == "server":
        request.getfixturevalue("search_server")
    application = limner.open_application()
    fill_store(application, "open", VECTORS[:PUBLIC_COUNT], public=True)
    fill_store(application, "closed", VECTORS[PUBLIC_COUNT:], start_index=PUBLIC_COUNT)
    update_search_index(application)
    return application


def search_numbers(application, audience=STAFF, **query_fields):
    hits = application.search.search_pictures(Query(**query_fields), audience)
    return [int(hit.record.label) for hit in hits]


def search_words(application, text, audience=STAFF):
    return sorted(search_numbers(application, audience, text=text, by="words", limit=1000))


def sort_by_similarity(numbers, query_vector):
    return sorted(numbers, key=lambda number: -(UNIT_VECTORS[number] @ query_vector))


def get_picture_uid(application, number):
    (hit,) = application.search.search_pictures(Query(limit=1, offset=number), STAFF)
    return hit.record.uid


def test_vector_search_has_95_percent_recall_under_every_filter(application):
    for filters, audience, numbers_in_scope in SCOPE_CASES:
        correct_count = 0
        expected_count = 0
        for vector in UNIT_VECTORS[:10]:
            hits = search_numbers(application, audience, vector=vector, filters=filters, limit=10)
            expected = sort_by_similarity(numbers_in_scope, vector)[:10]
            correct_count += len(set(hits) & set(expected))
            expected_count += len(expected)

            assert len(hits) == len(expected)
            assert hits == sort_by_similarity(set(hits) & set(numbers_in_scope), vector)
        assert correct_count >= 0.95 * expected_count


def test_facets_are_exact_under_every_filter(application):
    for filters, audience, numbers in SCOPE_CASES:
        facets = application.search.count_facets(filters, audience)

        expected_tags = Counter("embedding:even" for number in numbers if number % 2 == 0)
        expected_tags += Counter("embedding:rare" for number in numbers if number % 100 == 0)
        manifest_names = ["open" if number < PUBLIC_COUNT else "closed" for number in numbers]
        assert facets.total == len(numbers)
        assert facets.tags == expected_tags
        assert facets.years == Counter(1800 + number % 50 for number in numbers)
        assert facets.rights == Counter(f"https://rights.test/{name}" for name in manifest_names)
        assert facets.manifests.get(PUBLIC_MANIFEST_UID, 0) == manifest_names.count("open")


def test_fulltext_search_matches_metadata_with_visible_texts_only(application):
    assert search_words(application, "HAAG, den", VISITOR) == list(PUBLIC_NUMBERS[::3])
    assert search_words(application, "zurich mill open") == [7, 14, 28, 35, 49]
    assert search_words(application, "Zu\u0308rich mill open") == [7, 14, 28, 35, 49]
    assert search_words(application, "mill", VISITOR) == []
    assert search_words(application, "nonsense") == []
    assert search_words(application, '" OR * NEAR(') == []


def test_search_fuses_vector_with_fulltext_ranking(application):
    vector_hits = search_numbers(application, vector=UNIT_VECTORS[1], limit=1)
    fused_hits = search_numbers(
        application, vector=UNIT_VECTORS[1], text="1999", by="words", limit=2
    )

    assert vector_hits == [1]
    assert sorted(fused_hits) == [1, 1999]


def test_search_by_example_excludes_example(application):
    example_uid = get_picture_uid(application, 60)

    first_page = search_numbers(application, like=example_uid, limit=5)
    second_page = search_numbers(application, like=example_uid, limit=5, offset=5)

    assert first_page + second_page == sort_by_similarity(ALL_NUMBERS, UNIT_VECTORS[60])[1:11]


def test_visitor_cannot_search_by_private_example(application):
    private_uid = get_picture_uid(application, 60)

    with pytest.raises(NotFoundError):
        search_numbers(application, VISITOR, like=private_uid)


def test_tag_filter_without_query_ranks_by_score(application):
    hits = search_numbers(application, filters=Filters(["embedding:rare"]), limit=3)

    assert hits == [1900, 1800, 1700]


def test_misspelled_tag_gets_suggestion(application):
    for tag in ("rare", "embedding:rar", "scene:rare"):
        with pytest.raises(UsageError, match="Did you mean embedding:rare"):
            search_numbers(application, filters=Filters([tag]))


def test_index_follows_changes_of_pictures_visibility_or_threshold(application, limner):
    fill_store(application, "new", -VECTORS[:1], start_index=PICTURE_COUNT)
    fill_store(application, "closed", VECTORS[50:51], start_index=50, public=True)
    limner.update_settings(plugins__embedding__threshold=0.8)
    reopened_application = limner.open_application()
    update_search_index(reopened_application)

    hits = search_numbers(reopened_application, vector=-UNIT_VECTORS[0], limit=1)
    facets = reopened_application.search.count_facets(Filters(), VISITOR)

    assert hits == [PICTURE_COUNT]
    assert facets.total == PICTURE_COUNT
    assert facets.tags == {"embedding:even": PICTURE_COUNT // 2}


def test_search_uses_old_space_until_new_space_is_complete(application):
    fill_store(application, "open", VECTORS[49::-1, :32], version="new")
    update_search_index(application)
    assert search_numbers(application, vector=UNIT_VECTORS[3], limit=1) == [3]

    fill_store(application, "closed", VECTORS[50:, :32], start_index=50, version="new")
    update_search_index(application)
    assert search_numbers(application, vector=UNIT_VECTORS[3, :32], limit=1) == [46]


def test_reindex_preserves_results(application, limner):
    expected_facets = application.search.count_facets(Filters(), STAFF)
    expected_hits = search_numbers(application, vector=UNIT_VECTORS[7])

    limner.run_command("reindex")

    assert application.search.count_facets(Filters(), STAFF) == expected_facets
    assert search_numbers(application, vector=UNIT_VECTORS[7]) == expected_hits


def test_stores_in_one_data_directory_have_separate_indexes(limner):
    first_application = limner.open_application()
    fill_store(first_application, "a", VECTORS[:300])
    update_search_index(first_application)
    limner.update_settings(database_url=f"sqlite:///{limner.directory}/other.db")
    second_application = limner.open_application()
    fill_store(second_application, "a", VECTORS[299::-1])

    assert search_numbers(second_application, vector=UNIT_VECTORS[0], limit=1) == [299]


def test_deleted_embedded_index_is_rebuilt(limner):
    application = limner.open_application()
    fill_store(application, "a", VECTORS[:300])
    update_search_index(application)

    shutil.rmtree(limner.directory / "data" / "index")

    assert search_numbers(application, vector=UNIT_VECTORS[0], limit=1) == [0]


def test_tag_change_does_not_hide_earlier_change_from_index(limner):
    application = limner.open_application()
    fill_store(application, "first", np.ones((2, 4)))
    update_search_index(application)
    indexed_position = 2
    fill_store(application, "second", np.eye(4)[np.arange(700) % 4], start_index=2)

    with application.database.write() as connection:
        change_log.mark_tags_changed(connection, range(1, 5))
        change_log.mark_tags_changed(connection, range(1, 4))
        _, canvas_ids = change_log.read_changes(
            connection, indexed_position, 1000, complete_at=indexed_position
        )

    assert canvas_ids[-3:] == [702, 4, 3]
    assert search_words(application, "second 2") == [2]
