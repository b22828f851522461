import pytest

from tests.faults.faults import KINDS
from tests.faults.suite import EVERY_KIND_ONCE, run_suite


@pytest.mark.timeout(600)
@pytest.mark.kafka
def test_every_kind_of_fault_leaves_the_guarantees_whole(tmp_path):
    report = run_suite(tmp_path, seed=1, count=EVERY_KIND_ONCE)
    assert not report.broken, "\n".join(report.lines())
    assert all(kind in report.figures["faults"] for kind in (*KINDS, "join"))
