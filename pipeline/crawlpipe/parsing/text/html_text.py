"""The main content of an HTML page, as plain text or Markdown."""


def html_main_text(markup: str, url: str, markdown: bool) -> str:
    """Returns the page's content without its menus and footers, or "" if there is none."""
    import trafilatura

    form = "markdown" if markdown else "txt"
    return trafilatura.extract(markup, url=url, output_format=form, include_links=markdown) or ""
