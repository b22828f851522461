"""Checks a CSS selector that a user has typed."""


def check_selector(selector: str) -> str:
    """Returns the selector. Raises ValueError if `page.css` would refuse it."""
    from selectolax.lexbor import LexborHTMLParser, SelectolaxError

    try:
        LexborHTMLParser("").css(selector)
    except (SelectolaxError, UnicodeError):
        advice = ": leave out ::text and ::attr(), since a match is a whole element" if "::" in selector else ""
        raise ValueError(f"{selector!r} is no CSS selector{advice}") from None
    return selector
