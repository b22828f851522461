import os

import pytest

from tests.support.commands import Installation
from tests.support.kafka import free_port


@pytest.fixture
def local(tmp_path):
    """A folder in which commands start their own broker. They leave the default port to whoever else wants it."""
    (hooks := tmp_path / "hooks").mkdir()
    (hooks / "sitecustomize.py").write_text(
        f"from crawlpipe.runtime.local.kafka import broker\nbroker.DEFAULT_PORT = {free_port()}"
    )
    installation = Installation(tmp_path)
    installation.env |= {
        "PYTHONPATH": os.pathsep.join(filter(None, [str(hooks), os.environ.get("PYTHONPATH")])),
        "TERM": "xterm-256color",
    }
    return installation
