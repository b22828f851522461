from crawlpipe.monitoring.dashboard.timeline import MAX_POINTS, Timeline


def test_a_forgotten_crawl_takes_nothing_from_the_others_rate():
    timeline = Timeline()
    timeline.record({("old 0", "successful"): 900, ("news 0", "successful"): 10}, 0)
    timeline.record({("news 0", "successful"): 16, ("news 0", "failure"): 1}, 2)
    assert list(timeline.points) == [(2, {"successful": 3, "failure": 0.5})]


def test_only_the_latest_points_are_kept():
    timeline = Timeline()
    for now in range(3 * MAX_POINTS):
        timeline.record({}, now)
    assert len(timeline.points) == MAX_POINTS and timeline.points[-1].at == now
