import pytest
from click.testing import CliRunner

from crawlpipe.cli.commands.crawl import crawl
from crawlpipe.cli.commands.seed import seed
from crawlpipe.cli.seed_arguments import read_seed_arguments
from crawlpipe.cli.url_arguments import read_url_arguments
from crawlpipe.model.errors import UsageError

A = "https://a.example/"


@pytest.fixture
def read(tmp_path, monkeypatch, capsys):
    def seeds_and_messages(content):
        monkeypatch.chdir(tmp_path)
        (tmp_path / "s.csv").write_bytes(content)
        return list(read_seed_arguments([], "s.csv", None, None, None)), capsys.readouterr().err.splitlines()

    return seeds_and_messages


def test_a_guess_is_one_line_that_names_the_flag(read):
    seeds, messages = read(f"url,name\n{A},Яндекс\n{A}x,Новости\n".encode("cp1251"))
    assert [each.meta["name"] for each in seeds] == ["Яндекс", "Новости"]
    assert messages == [
        "s.csv: its encoding is guessed to be windows-1251 ('Яндекс'). If that is wrong, give --encoding."
    ]


@pytest.mark.parametrize("name", ["max_depth", "Max Depth", "maxDepth", "depth", "priority", "scope", "every", "crawl"])
def test_a_column_named_like_a_field_goes_to_meta_with_one_warning(read, name):
    seeds, (message,) = read(f"id,url,{name},name\n1,{A},2,\n2,{A},3,\n".encode())
    assert [each.meta for each in seeds] == [{name.lower(): "2"}, {name.lower(): "3"}]
    assert message.startswith(f"s.csv: the column {name.lower()!r} goes to meta")


def test_doubtful_lines_do_not_hide_a_bad_one(read):
    seeds, messages = read((f"{A}my file.pdf\n" * 100 + "report.pdf\n").encode())
    assert (len(seeds), messages[-1]) == (100, "80 more lines can be read in two ways.")
    assert messages[-2].startswith("s.csv, line 101: 'report.pdf' is a file's name")


def test_an_argument_that_names_a_missing_file_is_not_crawled_unsaid(capsys):
    with pytest.raises(UsageError, match=r"'absent\.csv' is a file's name"):
        read_url_arguments(["absent.csv"])
    assert read_url_arguments(["absent.zip"]) == ["https://absent.zip/"]
    assert "may be a file's name" in capsys.readouterr().err


@pytest.mark.parametrize("command", [crawl, seed])
@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--seeds", "-", "--encoding", "ansi"], "'ansi' is no encoding"),
        (["--seeds", "-", "--encoding", "utf-8"], "standard input, line 1 is not utf-8 text"),
        (["--seeds", "-", "--sheet", "Sites"], "is not a workbook"),
        (["--encoding", "utf-8"], "give --seeds FILE too"),
    ],
)
def test_a_wrong_flag_stops_the_command(command, arguments, words):
    ended = CliRunner().invoke(command, arguments, input=b"caf\xe9\n")
    assert words in ended.output + str(ended.exception)


def test_a_url_that_is_too_long_for_a_file_name_is_still_a_url():
    assert read_url_arguments(["a.example?q=" + "語" * 100]) == ["https://a.example/?q=" + "%E8%AA%9E" * 100]


def test_a_url_column_without_a_file_gets_a_notice_and_the_seeds_stand(capsys):
    assert [each.url for each in read_seed_arguments([A], None, "site", None, None)] == [A]
    assert "--url-column has no effect" in capsys.readouterr().err
