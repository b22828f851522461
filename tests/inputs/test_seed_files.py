import csv
import gzip
import io
import itertools

import msgspec
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from crawlpipe.inputs.seeds.seed_files import read_seeds
from crawlpipe.model.errors import UsageError
from crawlpipe.model.seeds import Seed, parse_seed

A, B, C = "https://a.example/", "https://b.example/", "https://c.example/"
PLAIN = [Seed(A, id="1"), Seed(B, id="2")]
NAMED = [Seed(A, id="r1", meta={"name": "Café"}), Seed(B, id="r2", meta={"name": "Bee"})]


@pytest.fixture
def read(tmp_path):
    def seeds_and_bad_lines(content, url_column=None):
        (tmp_path / "seeds").write_bytes(content.encode() if isinstance(content, str) else content)
        bad = {}
        return list(read_seeds(str(tmp_path / "seeds"), url_column, bad.__setitem__)), bad

    return seeds_and_bad_lines


@pytest.mark.parametrize(
    "content",
    [
        f"{A}\n{B}",
        "a.example\nb.example\n",
        f"# sites, mostly\n\n  {A}  \n\n\t{B} # the second, and last\n",
        f"\"{A}\"\n'{B}'\n",
        f'"{A}",\n"{B}",\n',
        f"URL\n{A}\n{B} # last\n",
        f"My list, 2024\n\nWebsite\n{A}\n{B}\n",
        f"url,,\n{A},,\n,,\n{B},,\n",
        f"url\n{A}\n\ufeffurl\n{B}\n",
        f'{{"url": "a.example"}}\n{B}\n',
        f"```text\n{A}\n{B}\n```\n",
        "1,a.example\n2,b.example\n",
        "1;a.example\n2;b.example\n",
        "1\ta.example\n2\tb.example\n",
        "sep=;\n1;a.example\n2;b.example\n",
    ],
)
def test_two_urls_are_the_same_seeds_in_any_form(read, content):
    assert read(content) == (PLAIN, {})


@pytest.mark.parametrize(
    "content",
    [
        f"id,url,name\nr1,{A},Café\nr2,{B},Bee\n",
        f"Name;URL;ID\r\nCafé;{A};r1\r\n;;\r\nBee;{B};r2\r\n".encode("cp1252"),
        f"id\tWebsite\tname\nr1\ta.example\tCafé\nr2\t{B}\tBee\n".encode("utf-16"),
        gzip.compress(f"id|link|name\nr1|{A}|Café\nr2|{B}|Bee".encode("utf-8-sig")),
        f'"id" , "url" , "name"\n "r1" , "{A}" , "Café" \nr2, {B}, Bee\n',
        f"Links,,\nMade on Monday,by us,\n,,\nid,url,name\nr1,{A},Café\n# r9,{C},Sea\nr2,{B},Bee\n",
        f"export.csv\nid,url,name\nr1,{A},Café\nr2,{B},Bee\n",
        f"Source:,{C},today\nid,url,name\nr1,{A},Café\nr2,{B},Bee\n",
        f"Unsere Kunden\nid;Adresse im Netz;name\nr1;{A};Café\nr2;{B};Bee\n",
        f"# id,url,name\nr1,{A},Café\nr2,{B},Bee\n",
    ],
    ids=range(10),
)
def test_a_table_gives_the_same_seeds_however_it_was_saved(read, content):
    assert read(content) == (NAMED, {})


@pytest.mark.parametrize(
    "urls",
    [
        [f"{A}map/@1.5,2.5,9z"],
        [f"{A}1,2", f"{B}3,4"],
        [f"{A}x;jsessionid=1", f"{B}y;jsessionid=2"],
        [f"{A}?sites=x.example,y.example", f"{B}?to={A},{C}"],
        [A, f"{B}a,", C],
    ],
)
@pytest.mark.parametrize("header", ["", "url\n"])
def test_a_url_with_delimiters_stays_whole_in_a_list(read, header, urls):
    seeds, bad = read(header + "\n".join(urls))
    assert ([seed.url for seed in seeds], bad) == (urls, {})


def test_a_table_without_a_header_numbers_its_other_columns(read):
    seeds, _ = read("Home page,a.example,x\nBee,b.example,\n")
    assert seeds == [
        Seed(A, id="1", meta={"column_1": "Home page", "column_3": "x"}),
        Seed(B, id="2", meta={"column_1": "Bee"}),
    ]


def test_a_column_number_splits_lines_that_could_be_urls(read):
    assert read(f"{A}x,one\n", "1")[0] == [Seed(f"{A}x", id="1", meta={"column_2": "one"})]


def test_a_repeated_or_missing_heading_loses_no_cell(read):
    assert read(f",url,tag,Tag\n0,{A},x,y\n")[0][0].meta == {"column_1": "0", "tag": "x", "tag_4": "y"}


def test_a_spreadsheet_error_is_not_a_comment(read):
    assert [seed.url for seed in read("#N/A,a.example\n#DIV/0!,b.example\n3,c.example")[0]] == [A, B, C]


def test_two_columns_of_urls_need_the_flag(read):
    content = f"From,To\n{A},{B}\n"
    with pytest.raises(UsageError, match=r"'from' and 'to' could each be the URL.*--url-column"):
        read(content)
    assert read(content, "TO")[0] == read(content, "2")[0] == [Seed(B, id="1", meta={"from": A})]


def test_a_column_named_url_settles_it(read):
    assert read(f"logo,url,author.name\n{A},{B},\n")[0] == [Seed(B, id="1", meta={"logo": A})]


@pytest.mark.parametrize("column", ["link", "0", "3"])
def test_a_column_that_is_not_there_is_an_error(read, column):
    with pytest.raises(UsageError, match=f"no column '{column}'.* from 1 to 2"):
        read(f"id,url\n1,{A}\n", column)


def test_a_bad_line_of_a_list_is_reported_and_the_rest_go_on(read):
    seeds, bad = read(f"Sites to see soon\n{A}\n\nftp://a.example/\n{{broken\n{C} {C}\n\x1b[31m\n{B}\n")
    assert (seeds, list(bad)) == (PLAIN, [1, 4, 5, 6, 7])
    assert bad[4] == "'ftp://a.example/' is not an http or https URL"
    assert all(why.isprintable() for why in bad.values())


@pytest.mark.parametrize(
    "content",
    [
        f"id,url\n1,no url\n2,\n3,{A}\n",
        f"\n1,no url\n2,\n3,{A}\n",
        f'\n{{"url": "no url"}}\n{{"url": ""}}\n{{"url": "{A}"}}\n',
    ],
)
def test_a_row_with_an_unusable_url_is_reported_and_kept(read, content):
    seeds, bad = read(content)
    assert seeds == [Seed("no url", id="1"), Seed("", id="2"), Seed(A, id="3")]
    assert list(bad) == [2, 3]


def test_a_json_seed_keeps_its_fields(read):
    line = '{"url": "a.example", "id": 0, "crawl": "news", "max_depth": 1, "meta": [1, 2]}'
    assert read(line) == ([Seed(A, crawl="news", id=0, max_depth=1, meta=[1, 2])], {})


@pytest.mark.parametrize("content", [f'[{{"url": "{A}"}}]', f'[\n  "{A}"\n]', f'{{\n  "url": "{A}"\n}}'])
def test_a_json_document_is_refused_with_advice(read, content):
    with pytest.raises(UsageError, match="one seed a line"):
        read(content)


def test_a_quoted_cell_may_span_lines_and_later_numbers_stay_right(read):
    seeds, bad = read(f'url,note\n{A},"one\n\n# two, ""2""\n"\nnothing,x\n')
    assert (seeds[0].meta, list(bad)) == ({"note": 'one\n\n# two, "2"'}, [6])


def test_a_quote_that_is_never_closed_spoils_no_other_row(read):
    seeds, _ = read(f'name,url\n"Acme,{A}\nBee,{B}\n"Sea",{C}\n')
    assert [(seed.url, seed.meta["name"]) for seed in seeds] == [(A, "Acme"), (B, "Bee"), (C, "Sea")]


def test_surplus_cells_and_urls_are_reported(read):
    seeds, bad = read(f'url,name\n{A},Smith, Jones\n"{B}\n{C}",two\n')
    assert [seed.url for seed in seeds] == [A, B]
    assert "more cells than the header" in bad[2]
    assert "more than a URL" in bad[3]


@pytest.mark.parametrize("row", [f"1,{A},{'x' * 200_000}", "1," + "\x1b" * 60_000, f"{'1' * 70_000},{A}"], ids=range(3))
def test_a_huge_row_still_gives_a_seed_that_can_be_sent(read, row):
    seeds, bad = read(f"id,url,text\n{row}\n2,{B}\n")
    named = [replace(seed, crawl="\U00020000" * 128) for seed in seeds]
    assert [parse_seed(msgspec.json.encode(seed)) for seed in named] == named
    assert (len(seeds), list(bad)) == (2, [2])


def test_seeds_come_before_the_input_ends(monkeypatch):
    stream = io.BufferedReader(io.BytesIO(b"1,a.example\n" * 500_000))
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(stream))
    assert list(itertools.islice(read_seeds("-", None, pytest.fail), 1000)) == [Seed(A, id="1")] * 1000
    assert stream.tell() < 500_000


@settings(derandomize=True, deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    notes=st.lists(st.text("ab é,;|\t\"'\n#", max_size=8), min_size=1, max_size=5),
    delimiter=st.sampled_from(",;\t"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_any_table_that_a_csv_writer_saves_is_read_back(read, notes, delimiter, quoting):
    rows = [(f"r{n}", note, f"{A}{n},;x") for n, note in enumerate(notes)]
    saved = io.StringIO()
    csv.writer(saved, delimiter=delimiter, quoting=quoting).writerows([("id", "note", "url"), *rows])
    expected = [Seed(url, id=name, meta={"note": note.strip()} if note.strip() else None) for name, note, url in rows]
    assert read(saved.getvalue()) == (expected, {})
