"""Cookies, which travel with a redirect series and end with it."""

from msgspec import Struct


class Cookie(Struct, frozen=True, omit_defaults=True, gc=False):
    """A cookie. Its name and value are the bytes that the server sent, decoded as Latin-1."""

    name: str
    value: str
    domain: str
    path: str = "/"
    subdomains: bool = False
    secure: bool = False

    def __repr__(self) -> str:
        return f"Cookie({self.name!r} for {self.domain}{self.path})"
