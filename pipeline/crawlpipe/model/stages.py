"""A stage: one agent's place in the dataflow. `topology.py` lists them."""

from typing import NamedTuple


class Stage(NamedTuple):
    """An agent's name, which is also its consumer group's, and its topics as `topics.yaml` names them."""

    name: str
    reads: str
    writes: tuple[str, ...]
    feature: str | None = None  # With one, a worker joins the group only once a crawl asks for that feature.
