import pytest

from crawlpipe.parsing.html.link_extractor import extract_links
from crawlpipe.parsing.html.shells import looks_like_shell
from tests.support.markup import MANUALS, manual, real_pages
from tests.support.vectors import vectors

PROSE = "<p>" + "Some words. " * 40
MENU = "".join(f"<a href=/{n}>Menu</a>" for n in range(30))


def is_shell(url, markup):
    return looks_like_shell(markup, sum(link.kind == "page" for link in extract_links(markup, url).links))


@pytest.mark.parametrize(
    ("markup", "expected"),
    [
        ("<div id=app></div><script src=a.js></script>", True),
        ("<main>Loading…</main><SCRIPT type=module src=a.js></SCRIPT>", True),
        (f"<body><noscript>{PROSE}</noscript><script>/* {PROSE} */</script>", True),
        (f'{MENU}{PROSE}<div id="root" class="a">\n</div><script src=a.js></script>', True),
        (f"{MENU}<app-root></app-root><script src=a.js></script>", True),
        (f"{PROSE * 10}<div id=root></div><script src=a.js></script>", False),
        (f"<div id=root>{PROSE}</div><script src=a.js></script>", False),
        (f"{MENU}<div id=apple></div><script src=a.js></script>", False),
        ("<div id=app></div>", False),
        ("<div id=app></div><script type=application/ld+json>{}</script>", False),
    ],
)
def test_a_shell_has_scripts_and_little_text(markup, expected):
    assert is_shell("http://a.example/", markup) == expected


@pytest.mark.parametrize("package", MANUALS)
def test_no_page_of_a_manual_is_a_shell(package):
    assert [url for url, markup in manual(package) if is_shell(url, markup)] == []


def test_few_real_pages_are_shells():
    picks = [is_shell(*page) for page in real_pages(vectors("real-pages"))]
    assert len(picks) > 200 and sum(picks) < 0.1 * len(picks)
