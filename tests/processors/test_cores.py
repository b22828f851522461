import os

import pytest

from crawlpipe.processors import cores


@pytest.mark.parametrize(("quota", "usable"), [(None, 8), ("max 100000", 8), ("250000 100000", 3), ("99 1", 8)])
def test_the_cores_are_those_of_the_affinity_within_a_containers_quota(monkeypatch, tmp_path, quota, usable):
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: set(range(8)), raising=False)
    monkeypatch.setattr(cores, "CPU_QUOTA", tmp_path / "cpu.max")
    if quota:
        cores.CPU_QUOTA.write_text(f"{quota}\n")
    assert cores.usable_cores() == usable
