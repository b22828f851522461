import shutil

import pytest

from crawlpipe.runtime.local.processor_code import ProcessorCode, code_of_function, code_of_path, describe_changes

FILES = {
    "shop.py": "import json, prices\nfrom site_rules import page\nraise SystemExit('It is never run.')",
    "prices.py": "import shop",
    "site_rules/page.py": "from . import names",
    "site_rules/names.py": "",
    "unrelated.py": "",
}


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "project/site_rules").mkdir(parents=True)
    for name, text in FILES.items():
        (tmp_path / "project" / name).write_text(text)
    return tmp_path / "project"


@pytest.mark.parametrize("path", ["shop.py", "shop.py:products", "shop", "shop:products", "shop.products"])
@pytest.mark.parametrize("edited", FILES)
def test_an_edit_counts_in_the_processors_file_and_in_what_it_imports_from_its_folder(folder, path, edited):
    before = code_of_path(f"{folder}/{path}")
    (folder / edited).write_text(FILES[edited] + "\n(")
    expected = [] if edited == "unrelated.py" else [f"{folder}/{path} was edited"]
    assert describe_changes([before], [code_of_path(f"{folder}/{path}")]) == expected


def test_a_module_on_the_import_path_is_found(folder, monkeypatch):
    monkeypatch.syspath_prepend(folder)
    before = code_of_path("site_rules.page")
    (folder / "site_rules/page.py").write_text("")
    assert describe_changes([before], [code_of_path("site_rules.page")]) == ["site_rules.page was edited"]


def test_a_moved_folder_another_spelling_and_unknown_source_are_no_change(folder):
    copy = shutil.copytree(folder, folder.with_name("copy"))
    before = [code_of_path(f"{folder}/shop.py:products"), code_of_function(describe_changes), code_of_path("no.such")]
    now = [code_of_path(f"{copy}/shop.products"), ProcessorCode("describe_changes"), code_of_path("no.such")]
    assert describe_changes(before, now) == []


def test_an_added_a_removed_and_a_reordered_processor_are_changes(folder):
    a, b = code_of_path(f"{folder}/shop.py:a"), code_of_path(f"{folder}/shop.py:b")
    assert describe_changes([a], [b]) == [f"{b.name} was added", f"{a.name} was removed"]
    assert describe_changes([], [a]) == [f"{a.name} was added"]
    assert describe_changes([a, b], [b, a]) == ["their order is another"]
