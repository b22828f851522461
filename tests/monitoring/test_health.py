from crawlpipe.monitoring.agent_status import GroupsSnapshot, StageOffsets
from crawlpipe.monitoring.health import MAX_STALL_SECONDS, HealthCheck, SupervisedWorkers

OWN = SupervisedWorkers(1, [7], ["classify"])
(NAME,) = OWN.names


def problems_after(*steps, supervised=OWN, owned=(0,), stage="classify"):
    """Each step is a time, how far partition 0 is consumed, its end, and perhaps when its restore last advanced."""
    health = HealthCheck()
    for now, consumed, end, *restored in steps:
        snapshot = GroupsSnapshot({NAME: {stage: list(owned)}}, {stage: StageOffsets({0: consumed}, {0: end})})
        health.update(snapshot, now, dict(enumerate(restored)))
    return health.problems(snapshot, supervised, now)


def test_a_worker_that_consumes_nothing_while_records_wait_is_stalled():
    assert problems_after((0, 5, 6), (MAX_STALL_SECONDS - 1, 5, 9)) == []
    assert problems_after((0, 5, 6), (1, 5, 7), (MAX_STALL_SECONDS, 5, 9)) == [
        "classify has consumed nothing on partition 0 for 2 min: 4 records due."
    ]


def test_a_slow_worker_is_healthy_and_so_is_one_that_was_idle():
    assert problems_after((0, 5, 900), (10 * MAX_STALL_SECONDS, 6, 9000)) == []
    assert problems_after((0, 5, 5), (10 * MAX_STALL_SECONDS, 5, 6)) == []


def test_a_long_restore_is_a_stall_only_if_it_gets_no_further():
    fetching = {"stage": "fetch", "supervised": SupervisedWorkers(1, [7], ["fetch"])}
    restoring = (0, 5, 6, 1000.0), (10 * MAX_STALL_SECONDS, 5, 6, 2200.0)
    assert problems_after(*restoring, **fetching) == []
    assert len(problems_after(*restoring, (11 * MAX_STALL_SECONDS, 5, 6, 2200.0), **fetching)) == 1
    assert len(problems_after(*restoring, stage="classify")) == 1


def test_a_stall_elsewhere_counts_only_for_a_check_of_the_whole_pipeline():
    stall = (0, 5, 6), (MAX_STALL_SECONDS, 5, 6)
    assert problems_after(*stall, owned=[1]) == []
    assert len(problems_after(*stall, owned=[1], supervised=SupervisedWorkers())) == 1


def test_a_worker_that_is_dead_or_out_of_a_group_is_unhealthy():
    assert problems_after((0, 0, 0), supervised=SupervisedWorkers(2, [7], ["classify", "fetch"])) == [
        "Only 1 of 2 workers can be found.",
        f"The worker {NAME} is not taking part in fetch.",
    ]
