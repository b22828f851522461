import json

import pytest

from crawlpipe.history.export.exporter import export_crawl
from crawlpipe.history.export.plan import plan_export
from tests.support.memory_reader import MemoryReader


@pytest.fixture
def exported(tmp_path):
    """Exports a view of a `World`. Compaction must make no difference to it."""

    async def rows(world, view="records", pruned=None, name="default", **options):
        plan, found = plan_export(str(tmp_path / "out.jsonl"), view, **options), []
        for compacted in (True, False):
            await export_crawl(MemoryReader(world, pruned, compacted), world.named(name), plan)
            found.append([json.loads(line) for line in (tmp_path / "out.jsonl").read_bytes().splitlines()])
        assert found[0] == found[1]
        return found[0]

    return rows
