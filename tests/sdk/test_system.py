"""The CPU quotas of cgroups."""

import pytest

from limner.sdk import count_usable_cores, system


@pytest.mark.parametrize(
    ("cgroup", "files", "expected"),
    [
        ("0::/", {"cpu.max": "150000 100000\n"}, 1.5),
        ("0::/", {"cpu.max": "max 100000\n"}, None),
        ("0::/a/b", {"a/cpu.max": "200000 100000", "a/b/cpu.max": "800000 100000"}, 2),
        ("0::/a/b", {"a/b/cpu.max": "max 100000", "other/cpu.max": "1000 100000"}, None),
        (
            "5:memory:/docker/1\n4:cpu,cpuacct:/docker/1",
            {
                "cpu,cpuacct/cpu.cfs_quota_us": "50000\n",
                "cpu,cpuacct/cpu.cfs_period_us": "100000\n",
            },
            0.5,
        ),
        ("4:cpu:/", {"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, None),
        (None, {}, None),
    ],
)
def test_read_cpu_quota_returns_smallest_of_ancestors(tmp_path, cgroup, files, expected):
    contents = {f"sys/fs/cgroup/{name}": content for name, content in files.items()}
    for name, content in (contents | ({"proc/self/cgroup": cgroup} if cgroup else {})).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content)

    assert system.read_cpu_quota(tmp_path) == expected


def test_count_usable_cores_is_capped_by_quota(monkeypatch):
    monkeypatch.setattr(system, "read_cpu_quota", lambda: 0.5)

    assert count_usable_cores() == 1
