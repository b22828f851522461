"""Form logins and a crawl's cookies, through the real agents in memory."""

from dataclasses import replace
from urllib.parse import parse_qsl, quote_plus

import pytest

from crawlpipe import Group, Outcome, on_response
from crawlpipe.inputs.config.load import load_config
from crawlpipe.model.groups import FINAL_GROUPS
from crawlpipe.model.logout_links import is_logout
from tests.support.members import FORM, LOGIN, PASSWORD, SITE, UNAUTHORIZED, Members, credentials
from tests.support.memory import Answer, World, moved, page

OK, REFUSED, FAILED = ("successful", "http_200"), ("failure", "login_refused"), ("failure", "login_failed")
REFUSALS = {"redirect": None, "401": UNAUTHORIZED, "form": page(head=FORM)}
REFUSALS["refresh"] = page(head='<meta http-equiv=refresh content="0;url=/login/">')


def endings(world, site):
    return [world.ending(url) for url in site.urls]


def stored(world, topics=None):
    logs = (world.log.topics[topic] for topic in topics or world.log.topics)
    return b"".join(record.value or b"" for log in logs for partition in log.values() for record in partition)


async def restart(world, *settings):
    """Kills every worker, and starts others with an empty disk and these credentials."""
    world.credentials = load_config(None, settings).worker.credentials
    for partition in world.partitions:
        await partition.kill()
        partition.restart(keep_store=False)


async def test_a_login_sends_the_form_as_a_browser_would_and_keeps_the_delay():
    site = Members()
    site.web[f"{SITE}/robots.txt"] = Answer(200, "User-agent: *\nDisallow: /login\nDisallow: /session")
    world = await site.world("scope.deny=login", "retry.attempts=1", "scope.max_pages=4", "fetch.body=html").run()
    assert site.forms == [[("token", "t0k"), ("go", "in"), ("user", "alice"), ("pass", PASSWORD)]]
    assert world.urls == [LOGIN, f"{SITE}/session", f"{SITE}/home", *site.urls]
    assert {name: world.requests[2].headers[name] for name in ("Origin", "Referer")} == {
        "Origin": SITE,
        "Referer": LOGIN,
    }
    assert set(world.gaps("a.example")) == {0.5}
    assert [each["reason"] for each in world.tries(site.urls[0])] == ["robots_needed", "login_needed", "http_200"]
    assert world.summary().totals == {"successful": {"http_200": 4}, "failure": {}, "disregard": {}}


async def test_no_topic_holds_the_password_and_no_result_the_cookie_though_the_site_repeats_both():
    site = Members()
    echo = f"/home?ticket=secret1&pass={quote_plus(PASSWORD)}"
    site.web[f"{SITE}/session"] = lambda asked: moved(303, echo, *site.check(asked).headers[1:])
    site.web[f"{SITE}/home?ticket=secret1"] = page(head=f"Your password is {PASSWORD}.")
    world = await site.world().run()
    assert endings(world, site) == [OK] * 4
    assert b"horse" not in stored(world) and b"secret1" in stored(world, ["hosts"])
    assert b"secret1" not in stored(world, [group.topic for group in Group])


async def test_a_site_that_keeps_the_password_in_a_cookie_is_not_crawled():
    site = Members(pages=1)
    site.web[f"{SITE}/session"] = Answer(503, headers=(("Set-Cookie", f"p={quote_plus(PASSWORD)}"),))
    world = await site.world().run()
    assert endings(world, site) == [FAILED] and b"horse" not in stored(world)


@pytest.mark.parametrize("refusal", REFUSALS.values(), ids=REFUSALS)
@pytest.mark.parametrize("setting", ["politeness.connections=1", "politeness.connections=4", "redirect.mode=internal"])
async def test_each_end_of_the_session_brings_one_new_login_and_costs_no_page(refusal, setting):
    site = Members(pages=20, refusal=refusal, ends_after=(1, 2, 3, 4, 5, 12))
    world = await site.world(setting, "politeness.delay=0", "retry.attempts=1", "groups.login_needed=failure").run()
    assert (endings(world, site), len(site.forms), sorted(site.served)) == ([OK] * 20, 7, sorted(site.urls))


async def test_a_wrong_password_is_sent_once_by_any_crawl_or_successor_and_a_corrected_one_is_tried():
    site = Members()
    world = await site.world(login=credentials("wrong")).seed(site.urls[0], crawl="other").run()
    await restart(world, *credentials("wrong"))
    await world.run(7200)
    await world.seed(site.urls[1]).run()
    assert [(each["group"], each["reason"]) for each in world.finals()] == [REFUSED] * 3
    assert len(site.forms) == 1 and "asks for one again" in world.final(site.urls[1])["detail"]
    await restart(world, *credentials())
    await world.seed(site.urls[2]).run()
    assert (world.ending(site.urls[2]), len(site.forms)) == (OK, 2)


@pytest.mark.parametrize(
    ("routes", "login", "ending", "sentence"),
    [
        ({"/login": page()}, {}, FAILED, "The login page answered 200, and has no form with a password field."),
        ({"/login": Answer(404)}, {}, FAILED, "The login page answered 404"),
        ({}, {"fields.email": "a"}, FAILED, "has no field 'email'. Its fields are 'token', 'user', 'pass', 'remember'"),
        ({}, {"fields.pass": "none"}, FAILED, "fields lacks the form's password field, 'pass'."),
        (
            {"/login": page(head=FORM.replace("/session", "//www.a.example/"))},
            {},
            FAILED,
            "goes to http://www.a.example",
        ),
        ({"/session": moved(307, "https://a.example/session")}, {}, FAILED, "goes to https://a.example"),
        ({"/login": moved(302, "http://sso.example/")}, {}, FAILED, "redirects to http://sso.example, and must stay"),
        ({"/login": moved(302, "/login")}, {}, FAILED, "had not ended after 12 requests"),
        ({"/login": Answer(500)}, {}, FAILED, "The login ended as http_500."),
        ({"/session": Answer(403)}, {}, REFUSED, "The site answered 403 to the form"),
        ({}, {"expect": "Log out"}, REFUSED, "lacks 'Log out', the text in credentials[http://a.example].login.expect"),
    ],
)
async def test_each_way_that_a_login_fails_has_its_own_sentence(routes, login, ending, sentence):
    site = Members(pages=2)
    site.web |= {SITE + path: answer for path, answer in routes.items()}
    world = await site.world(login=credentials(**login)).seed(site.urls[1]).run()
    assert endings(world, site) == [ending] * 2
    assert sentence in world.final(site.urls[1])["detail"]
    assert {each.url for each in world.requests if each.content} <= {f"{SITE}/session"}


async def test_expect_overrules_a_form_that_members_see_too():
    site = Members(pages=1)
    site.web[f"{SITE}/home"] = site.web[site.urls[0]] = page(head=f"Log\n&#111;ut {FORM}")
    assert endings(await site.world(login=credentials(expect="Log out")).run(), site) == [OK]


async def test_a_failed_login_is_tried_again_for_later_pages():
    site = Members()
    site.web[LOGIN] = [page(), page(head=FORM)]
    world = await site.world().run(70)
    await world.seed(site.urls[1]).run()
    assert endings(world, site) == [FAILED, OK, OK, OK]


async def test_a_busy_server_is_obeyed_and_the_form_is_fetched_anew():
    site = Members()
    site.web[f"{SITE}/session"] = [Answer(429, headers=(("Retry-After", "100"),)), site.check]
    world = await site.world().run()
    assert world.urls[:4] == [LOGIN, f"{SITE}/session"] * 2
    assert (endings(world, site), max(world.gaps("a.example"))) == ([OK] * 4, 100)


async def test_a_login_waits_out_an_outage():
    site = Members(ends_after=[2])
    down = [Answer(fault="connect_error")] * 8
    site.web |= {
        LOGIN: [page(head=FORM), *down, page(head=FORM)],
        f"{SITE}/robots.txt": [Answer(404), *down, Answer(404)],
    }
    assert endings(await site.world().run(), site) == [OK] * 4


async def test_a_forbidden_page_fails_alone_and_three_fruitless_logins_end_the_trying():
    site = Members(pages=8)
    site.web |= dict.fromkeys(site.urls[1:7], UNAUTHORIZED)
    world = await site.world().run()
    assert (endings(world, site), len(site.forms)) == ([OK, *[REFUSED] * 6, OK], 4)
    assert world.final(site.urls[3])["detail"] == "Even after a fresh login, the server answers 401."
    assert world.final(site.urls[4])["detail"].startswith("3 logins in a row have gained no page")


async def test_the_login_page_and_a_form_to_change_the_password_are_pages_like_any_other():
    site = Members(pages=1)
    site.web[site.urls[0]] = page("/login", head="<form><input type=password name=old></form>")
    world = await site.world().run()
    assert (world.ending(site.urls[0]), world.ending(LOGIN), len(site.forms)) == (OK, OK, 1)


async def test_with_the_form_on_the_home_page_a_redirect_home_is_told_from_an_ended_session():
    site, home = Members(refusal=page(head=FORM), ends_after=[3]), f"{SITE}/"
    site.web[home] = site.private(home, page())
    site.web |= {site.urls[1]: moved(301, "/"), site.urls[3]: [moved(302, "/"), page()]}
    world = await site.world(login=credentials(url=home)).run()
    assert [*endings(world, site), world.ending(home)] == [OK, ("disregard", "redirected"), OK, OK, OK]


async def test_a_form_that_the_login_url_redirects_to_is_known_again_and_may_be_on_another_origin():
    accounts, site = "http://accounts.a.example", Members(ends_after=[2])
    site.refusal = moved(302, f"{accounts}/form?next=1")

    def check(asked):
        return moved(303, f"{SITE}/home", ("Set-Cookie", f"{site.check(asked).headers[1][1]}; Domain=a.example"))

    site.web |= {f"{accounts}/": moved(302, "/form?next=2"), f"{accounts}/form?next=2": page(head=FORM)}
    site.web[f"{accounts}/session"] = check
    assert endings(await site.world(login=credentials(url=f"{accounts}/")).run(), site) == [OK] * 4


@pytest.mark.parametrize("tenths", range(1, 60, 3))
async def test_a_worker_that_dies_at_any_step_loses_no_page(tenths):
    site = Members(ends_after=[2])
    world = await site.world().run(tenths / 10)
    await restart(world, *credentials())
    await world.run()
    assert endings(world, site) == [OK] * 4 and len(site.forms) <= 3


async def test_a_successor_with_no_password_inherits_the_session_and_says_what_it_lacks_when_that_ends():
    site = Members(ends_after=[3])
    world = await site.world().run(3)
    await restart(world)
    await world.run()
    assert endings(world, site) == [OK, OK, OK, FAILED]
    assert "lacks credentials[http://a.example].login" in world.final(site.urls[3])["detail"]
    await restart(world, *credentials())
    await world.seed(site.urls[3], refetch=True).run(10)
    assert site.served == site.urls


@pytest.mark.parametrize("cause", ["crash", "pause"])
async def test_a_spent_or_stale_token_does_not_pass_for_a_wrong_password(cause):
    site, tokens = Members(), []

    def form(asked):
        tokens.append(token := str(world.now))
        return page(head=FORM.replace("t0k", token))

    def check(asked):
        if (token := dict(parse_qsl(asked.content.decode()))["token"]) not in tokens:
            return Answer(403)
        tokens.remove(token)
        return replace(site.check(asked), takes=3)

    site.web |= {LOGIN: form, f"{SITE}/session": check}
    world = site.world()
    await world.run(3.5 if cause == "crash" else 1.4)
    assert world.urls[-1] == (f"{SITE}/session" if cause == "crash" else LOGIN)
    if cause == "crash":
        await restart(world, *credentials())
    else:
        world.configure("default", state="paused")
        await world.run(86_400)
        tokens.clear()
        world.configure("default", state="running")
    assert endings(await world.run(), site) == [OK] * 4


async def test_crawls_that_log_in_at_once_send_a_wrong_password_once_between_them():
    site = Members()
    site.web[f"{SITE}/session"] = lambda asked: site.check(asked) and moved(302, "/login")
    world = site.world(login=credentials("wrong"))
    for name in "bcde":
        world.seed(site.urls[0], crawl=name)
    await world.run()
    assert (len(site.forms), [each["reason"] for each in world.finals()]) == (1, ["login_refused"] * 5)


@pytest.mark.parametrize(
    ("routes", "requests"),
    [
        ({"/session": Answer(429, headers=(("Retry-After", "120"),))}, 8),
        ({"/login": page(), "/robots.txt": Answer(200, "User-agent: *\nCrawl-delay: 90")}, 1),
    ],
)
async def test_pages_take_a_login_s_failure_however_long_their_turn_is_in_coming(routes, requests):
    site = Members()
    site.web |= {SITE + path: answer for path, answer in routes.items()}
    world = site.world()
    for url in site.urls[1:]:
        world.seed(url)
    await world.run(20_000)
    assert (endings(world, site), len(world.urls)) == ([FAILED] * 4, requests)


@pytest.mark.parametrize(("login_url", "prefix"), [(LOGIN, "/index.php?title=P"), (f"{SITE}/", "/?p=")])
async def test_a_page_on_the_login_s_path_is_not_taken_for_the_login_page(login_url, prefix):
    site = Members(pages=0, refusal=page(head=FORM), ends_after=[2])
    site.urls = [f"{SITE}{prefix}{n}" for n in range(5)]
    site.web |= {url: site.private(url, page(*site.urls)) for url in site.urls}
    site.web[LOGIN] = moved(302, form := "/index.php?title=Special:UserLogin&returnto=P0")
    site.web[SITE + form] = site.web[f"{SITE}/"] = page(head=FORM)
    await site.world(login=credentials(url=login_url)).run()
    assert site.served == site.urls


async def test_a_login_may_land_on_a_form_that_changes_the_password():
    site = Members(pages=1)
    site.web[f"{SITE}/home"] = page(head="<form><input name=nickname><input type=password name=pass1></form>")
    assert endings(await site.world().run(), site) == [OK]


@pytest.mark.parametrize(
    ("password", "location"),
    [
        ("horse", "/home?pass=horse"),
        ("a horse!", f"/home?next={quote_plus('/?p=' + quote_plus('a horse!'))}"),
        ("horse+staple", "/home/horse%2Bstaple"),
        ("horsestaple", "/home;p=horsestaple"),
    ],
)
async def test_a_password_in_a_redirect_reaches_no_topic(password, location):
    site = Members()
    site.web[f"{SITE}/session"] = moved(303, location)
    world = await site.world(login=credentials(password)).run()
    assert f"{SITE}/session" in world.urls and b"horse" not in stored(world)


async def test_a_processor_that_gives_every_link_a_context_follows_no_logout():
    @on_response
    def trail(page):
        for link in page.links:
            page.add_link(link.url, context=page.url)

    site = Members(pages=1)
    site.web[site.urls[0]] = page("/in", head="<a href=/bye>Log out</a>")
    assert (await site.world(processors=[trail]).run()).urls[3:] == [site.urls[0], f"{SITE}/in"]


async def test_a_processor_can_say_that_a_page_was_refused():
    @on_response
    def wall(page):
        return Outcome("login_needed") if "Login required" in page.text else None

    site = Members(refusal=page("/login", head="Login required"), ends_after=[1])
    site.web[site.urls[3]] = site.refusal
    world = await site.world(processors=[wall]).run()
    assert (endings(world, site), site.served) == ([OK, OK, OK, REFUSED], site.urls[:3])


async def test_a_cancelled_crawl_ends_in_the_middle_of_its_login():
    site = Members()
    world = await site.world().run(1.4)
    world.configure("default", state="cancelled")
    await world.run()
    assert (world.urls, world.ending(site.urls[0])[1], world.summary().open) == ([LOGIN], "cancelled", 0)


async def test_no_logout_is_requested_whether_a_link_its_text_or_a_redirect_names_it():
    site = Members(pages=1)
    site.web[site.urls[0]] = page("/LogOff", "/away", "/catalog-offers", head="<a href=/bye><b>Sign</b> out</a>")
    site.web[f"{SITE}/away"] = moved(302, "/?do=logout")
    world = await site.world().run()
    assert world.urls[3:] == [site.urls[0], f"{SITE}/away", f"{SITE}/catalog-offers"]
    assert (world.summary().dropped, world.ending(f"{SITE}/?do=logout")) == ({"logout": 2}, ("disregard", "logout"))


def test_what_counts_as_a_logout():
    paths = "logout log_out sign-off userlogout logoutuser doSignOut Logoff.aspx ?a=log%20out ?do=logout&x=1"
    others = "catalog-offers blogoutline blog/outdoor design-office sign-outfit login changelog/off-topic2x/log"
    assert [path for path in paths.split() if not is_logout(f"{SITE}/{path}")] == []
    assert [path for path in others.split() if is_logout(f"http://logout.example/{path}", "Out of stock")] == []
    assert is_logout(f"{SITE}/", "Log me out") and is_logout(f"{SITE}/", "SIGN\xa0OUT")


async def test_a_login_s_cookies_go_to_no_other_origin_and_no_other_crawl():
    site, other = Members(pages=1), "http://a.example:8080/"
    world = await site.world("fetch.cookies=crawl").run()
    await world.seed(other).seed(site.urls[0], crawl="second").run()
    assert [each.headers.get("Cookie") for each in world.requests if each.url in (other, LOGIN)] == [None] * 3


@pytest.mark.parametrize(("cookies", "last"), [("series", None), ("crawl", "a=2")])
async def test_cookies_last_for_the_crawl_only_if_it_asks(cookies, last):
    def setting(link, *lines):
        return page(link, headers=[("Set-Cookie", line) for line in lines])

    web = {
        f"{SITE}/": setting("/1", "a=1", "b=1", "c=1; Max-Age=1"),
        f"{SITE}/1": setting("/2", "a=2", "b=; Max-Age=0"),
    }
    web[f"{SITE}/robots.txt"] = setting("", "robots=1")
    world = await World(web, f"fetch.cookies={cookies}").seed(SITE).run()
    assert world.requests[-1].headers.get("Cookie") == last


async def test_responses_that_overlap_keep_each_other_s_cookies():
    web = {f"{SITE}/{n}": page(headers=[("Set-Cookie", f"c{n}=1")]) for n in range(3)}
    web[f"{SITE}/"] = page(*web)
    world = await World(web, "fetch.cookies=crawl", "politeness.connections=3", "politeness.delay=0").seed(SITE).run()
    await world.seed(f"{SITE}/last").run()
    assert sorted(world.requests[-1].headers["Cookie"].split("; ")) == ["c0=1", "c1=1", "c2=1"]


async def test_a_chooser_that_sends_its_visitor_back_gives_the_page_one_result():
    @on_response
    def region(page):
        return Outcome("region", Group.RETRY_AFTER_PREREQUISITE, prerequisite="/eu") if not page.text else None

    web = {f"{SITE}/": lambda asked: page(head=asked.get("Cookie", ""))}
    web[f"{SITE}/eu"] = moved(302, "/", ("Set-Cookie", "region=eu"))
    world = await World(web, "fetch.cookies=crawl", processors=[region]).seed(SITE).run()
    assert [each["body"] for each in world.tries(f"{SITE}/") if each["group"] in FINAL_GROUPS] == ["region=eu"]
