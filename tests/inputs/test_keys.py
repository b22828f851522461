"""The manual's tables say what the structs say."""

import re
from pathlib import Path

import pytest

from crawlpipe.inputs.config.keys import ALL_KEYS
from crawlpipe.inputs.config.load import load_config
from crawlpipe.inputs.config.validators import ENTRY_RULES, PATH_RULES, VALUE_RULES
from crawlpipe.inputs.config.values import PATTERN_LISTS, UNITS
from crawlpipe.version import VERSION

DOCS = Path(__file__).parents[2] / "docs"


def table_rows(page, heading):
    section = (DOCS / page).read_text(encoding="utf-8").split(f"## {heading}\n")[1].split("\n## ")[0]
    return [line for line in section.splitlines() if line.startswith("| `")]


def reference_row(key):
    default = "" if key.default in (None, ()) else f"`{str(key.default).lower().replace(VERSION, 'VERSION')}`"
    return f"| `{key.name}` | {default} | {key.description} |"


def test_the_manual_lists_every_setting_with_its_default_and_description():
    documented = table_rows("settings.md", "A crawl's settings") + table_rows("settings.md", "A worker's settings")
    assert sorted(documented) == sorted(map(reference_row, ALL_KEYS.settings()))


def test_the_manuals_example_loads(tmp_path, monkeypatch):
    monkeypatch.setenv("INTRANET_TOKEN", "token")
    example = re.search(r"```yaml\n(.*?)```", (DOCS / "settings.md").read_text(encoding="utf-8"), re.DOTALL)[1]
    (tmp_path / "crawl.yaml").write_text(example)
    assert load_config(tmp_path / "crawl.yaml").crawl["hosts"] == {"slow.example": {"delay": 120}}


@pytest.mark.parametrize("rules", [ENTRY_RULES, PATH_RULES, VALUE_RULES, UNITS, PATTERN_LISTS])
def test_every_rule_belongs_to_a_real_key(rules):
    names = [key.name for key in ALL_KEYS.settings()]
    assert [rule for rule in rules if not any(re.match(rf"{re.escape(rule)}($|[.\[])", name) for name in names)] == []
