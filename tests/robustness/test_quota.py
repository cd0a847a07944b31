"""A container's CPU quota, as each version of control groups shows it."""

import pytest

from fastloss.backends.threads import MOST, cpu_quota


def version_1(group, quota):
    return {f"cpu/{group}/cpu.cfs_quota_us": str(quota), f"cpu/{group}/cpu.cfs_period_us": "100000"}


@pytest.mark.parametrize(
    ("memberships", "files", "expected"),
    [
        ("", {}, MOST),
        ("0::/", {"cpu.max": "max 100000"}, MOST),
        ("0::/", {"cpu.max": "150000 100000"}, 2),
        ("0::/", {"cpu.max": "1000 100000"}, 1),
        ("0::/pod/job", {"pod/job/cpu.max": "800000 100000", "pod/cpu.max": "300000 100000"}, 3),
        ("0::/pod/job", {"pod/job/cpu.max": "400000 100000", "pod/other/cpu.max": "100000 100000"}, 4),
        ("3:cpu,cpuacct:/", version_1(".", -1), MOST),
        ("4:memory:/\n3:cpu,cpuacct:/job", version_1("job", 500_000), 5),
        ("3:cpu,cpuacct:/docker/as-the-host-names-it", version_1(".", 200_000), 2),
    ],
)
def test_the_tightest_quota_counts(tmp_path, memberships, files, expected):
    for name, text in {"memberships": memberships, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert cpu_quota(str(tmp_path), str(tmp_path / "memberships")) == expected
