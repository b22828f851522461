"""Cookies, which travel with a redirect series or are kept in a session."""

from msgspec import Struct


class Cookie(Struct, frozen=True, omit_defaults=True, gc=False):
    """A cookie. Its name and value are the bytes that the server sent, decoded as Latin-1."""

    name: str
    value: str
    domain: str
    path: str = "/"
    subdomains: bool = False
    secure: bool = False
    expires: float | None = None

    @property
    def key(self) -> tuple[str, str, str, bool]:
        """What a cookie that replaces it has in common with it."""
        return self.name, self.domain, self.path, self.subdomains

    def __repr__(self) -> str:
        return f"Cookie({self.name!r} for {self.domain}{self.path})"
