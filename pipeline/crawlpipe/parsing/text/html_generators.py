"""Where documentation generators and wikis put a page's content. On their pages nothing is guessed from the text."""

from typing import NamedTuple

from turbohtml import Document, Element


class Generator(NamedTuple):
    content: str  # A selector that only its pages match. The first match is the content.
    added: str  # What it adds to the content, which the author did not write.
    title: str | None = None  # The page's heading, if that is outside the content.


_ADDED_BY_SPHINX = ".toctree-wrapper, div.contents.topic, div.contents.local, .sphinxsidebar, .viewcode-link, .backrefs"
_ADDED_BY_MKDOCS = "div.toc, .footnote-backref, .git-revision-date-localized-plugin"

GENERATORS = {
    "Material for MkDocs": Generator(
        "article.md-content__inner",
        f"{_ADDED_BY_MKDOCS}, {_ADDED_BY_SPHINX}, .md-content__button, .md-source-file, .md-source-date, .md-feedback",
    ),
    "MkDocs": Generator("body > .container > .row > .col-md-9[role=main]", _ADDED_BY_MKDOCS),
    "Read the Docs theme": Generator(".rst-content [role=main]", f"{_ADDED_BY_MKDOCS}, {_ADDED_BY_SPHINX}"),
    "Sphinx": Generator(
        "div.body[role=main], .bodywrapper > div.body, article#furo-main-content, article.bd-article", _ADDED_BY_SPHINX
    ),
    "DokuWiki": Generator(
        ".dokuwiki div.page, .dokuwiki .dw-content, div.dokuwiki.export",
        "#dw__toc, .secedit, .docInfo, .breadcrumbs",
    ),
    "MediaWiki": Generator(
        "#mw-content-text",
        "#toc, .mw-editsection, .printfooter, .catlinks, .navbox, .noprint, .mw-cite-backlink, .mwe-math-mathml-a11y",
        title="#firstHeading",
    ),
    "DocBook": Generator(
        "head:has(> meta[name=generator][content^=DocBook]) + body, #docContent:has(> .navheader)",
        ".navheader, .navfooter, div.toc, div[class^=list-of-]",
    ),
}


def generated_content(page: Document) -> Element | None:
    """Returns all that the author wrote, if a known generator made the page."""
    for generator in GENERATORS.values():
        if (content := page.select_one(generator.content)) is not None:
            if generator.title and (title := page.select_one(generator.title)) is not None:
                content.insert(0, title.extract())
            return content.remove(f"nav, [role=navigation], {generator.added}")
    return None
