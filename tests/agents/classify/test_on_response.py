from tests.support.memory import Answer, World, page

A = "http://a.example"


async def test_a_proxys_407_is_no_answer_about_robots_txt():
    world = await World({f"{A}/robots.txt": Answer(407), f"{A}/": page()}).seed(f"{A}/").run()
    assert world.ending(f"{A}/") == ("failure", "robots_unreachable")
