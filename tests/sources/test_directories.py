import pytest

from limner.sources import file_types
from limner.sources.directories import walk_directory
from limner.store.jobs import Problem
from tests.support.limner import get_nonzero_counts
from tests.support.scans import write_pages


def list_results(root):
    """Return the names of the listed directories, and the cause of each problem by its name."""
    results = list(walk_directory(root))
    problems = [result for result in results if isinstance(result, Problem)]
    assert {problem.outcome for problem in problems} <= {"skipped"}
    return (
        [result.manifest.label for result in results if result not in problems],
        {problem.source.rpartition("/")[2]: problem.cause for problem in problems},
    )


@pytest.mark.parametrize(
    "name",
    ["#recycle", "#snapshot", "@Recycle", "@Recently-Snapshot", "$Recycle.Bin", "~snapshot"],
)
def test_walk_directory_reports_recycle_bin(tmp_path, name):
    for directory_name in (f"{name}/deleted", "#1 recycle centre", "@eaDir"):
        write_pages(tmp_path / directory_name, [1])

    labels, causes = list_results(tmp_path)

    assert labels == ["#1 recycle centre"]
    assert causes == {name: f"{tmp_path / name} is not read: it holds deleted files or snapshots."}


def test_walk_directory_reports_linked_directory(tmp_path):
    root = write_pages(tmp_path / "scans", [1])
    (root / "more").symlink_to(write_pages(tmp_path / "elsewhere", [2]))

    labels, causes = list_results(root)

    assert labels == ["scans"]
    assert f"it is a link to {tmp_path / 'elsewhere'}." in causes["more"]


def test_walk_directory_reports_other_files_but_not_sidecars(tmp_path):
    write_pages(tmp_path, [1])
    for name in ("scans.zip", "film.MP4", "scan", "README", "0001.xmp", "list.csv", "Thumbs.db"):
        (tmp_path / name).touch()

    assert list_results(tmp_path)[1].keys() == {"scans.zip", "film.MP4", "scan"}


def test_walk_directory_counts_other_files_beyond_a_hundred(tmp_path):
    write_pages(tmp_path, [1])
    for index in range(103):
        (tmp_path / f"{index:03}.wav").touch()

    _, causes = list_results(tmp_path)

    assert len(causes) == 100
    assert causes["099.wav"].endswith("Nor are 3 more files beside it.")


@pytest.mark.slow
def test_sync_withdraws_scans_that_were_enriched_in_a_recycle_bin(limner, tmp_path, monkeypatch):
    root = write_pages(tmp_path / "share", [1])
    write_pages(root / "#recycle", [2])
    with monkeypatch.context() as patch:
        patch.setattr(file_types, "is_recycle_bin", lambda name: False)
        assert get_nonzero_counts(limner.enrich_sources(root)) == {"done": 2}

    job = limner.sync_sources()

    assert get_nonzero_counts(job) == {"unchanged": 1, "skipped": 1}
    assert [picture.image for picture in limner.list_pictures()] == [str(root / "0001.jpg")]


@pytest.mark.slow
def test_data_directory_inside_a_source_is_not_read(limner, tmp_path):
    write_pages(tmp_path, [1])
    write_pages(tmp_path / "data" / "images", [2])

    job = limner.enrich_sources(tmp_path)

    assert (get_nonzero_counts(job), job.problems) == ({"done": 1}, [])
