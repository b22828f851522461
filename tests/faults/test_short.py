import pytest

from tests.faults.saboteur import KINDS, REPAIRS
from tests.faults.suite import run_suite


@pytest.mark.timeout(900)
@pytest.mark.kafka
def test_every_kind_of_fault_leaves_the_guarantees_whole(tmp_path):
    report = run_suite(tmp_path, seed=1)
    assert not report.broken, "\n".join(report.lines())
    assert all(kind in report.figures["faults"] for kind in (*KINDS, *REPAIRS))
    hits = "kill while committing", "frozen owners woken after their partition had moved", "stop while putting"
    assert all(report.figures[f"documents agent, {hit}"] for hit in hits)
    assert report.figures["refreshes under faults"] and report.figures["304s"]
