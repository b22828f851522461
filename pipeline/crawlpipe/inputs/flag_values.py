"""Parses values that both the command line and the Python API take. A ValueError says what is wrong."""

import re

from crawlpipe.model.groups import Group


def parse_group(text: str) -> Group:
    name = text.lower().replace("-", "_")
    if name not in list(Group):
        raise ValueError(f"{text!r} is no group: use one of {', '.join(Group)}")
    return Group(name)


def parse_broker(text: str) -> str:
    addresses = [part.strip() for part in text.split(",")]
    matches = [re.fullmatch(r"(?:[\w.-]+|\[[0-9a-fA-F:.]+\]):([0-9]+)", address) for address in addresses]
    if not all(match and is_port(match[1]) for match in matches):
        raise ValueError(f"{text!r} is not HOST:PORT")
    return ",".join(addresses)


def is_port(text: str) -> bool:
    return re.fullmatch("[0-9]{1,5}", text) is not None and 0 < int(text) < 2**16


def parse_prefix(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9._-]{0,200}", text):
        raise ValueError("a topic's name has only letters, digits and any of . _ -")
    return text
