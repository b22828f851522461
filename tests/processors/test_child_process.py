import os

import pytest

from crawlpipe.processors.child_process import Child, ChildDied
from tests.support.fetching import LOOPS
from tests.support.processes import ended, eventually

LAST_WORDS = """
from crawlpipe.processors.child_process import ParentLink
ParentLink().send("last words")
raise SystemExit(7)
"""


@LOOPS
def test_what_a_child_sent_before_it_died_is_read_even_after_a_write_to_it_has_failed(run, tmp_path, monkeypatch):
    (tmp_path / "last_words.py").write_text(LAST_WORDS)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)

    async def talk():
        child = await Child.start("last_words")
        eventually(lambda: ended(child._process.pid))
        child.send(bytes(2**20))
        assert await child.receive() == "last words"
        with pytest.raises(ChildDied, match="exit code 7"):
            await child.receive()

    run(talk())
