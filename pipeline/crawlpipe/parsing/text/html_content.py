"""Finds the content of a page whose generator is not known, by taking away what is plainly something else.

A rule that is in doubt keeps the text: a stray line costs an index little, and a lost one hides every edit of it.
"""

import re

from turbohtml import Element

from crawlpipe.parsing.text.html_page import HEADINGS, holds, text_size

SHORT_TEXT = 500  # Characters. Less is too little to score, and may be no more than a footer.
MIN_MAIN_SHARE = 0.2  # Of the text that is not links.
MIN_ARTICLE_SHARE = 0.6  # Of the text. A best block with less is one of many, as in a shop or a forum.
MIN_LINK_SHARE = 0.7  # Of a block's text, to be a box of links.
MAX_BOXES_SHARE = 0.4  # Of the text. If such boxes have more, they are the content.

_MAIN = "main, [role=main]"
_LANDMARKS = (
    "nav, footer:not(blockquote *, figure *), header:not(main *, [role=main] *, article *, section *),"
    "aside:not(p + :has(+ p), [role=note], [class*=note], [class*=callout], [class*=admonition]),"
    "[role=navigation], [role=banner], [role=contentinfo], [role=complementary], [role=search], [role=dialog]"
)
_HIDDEN = (
    ':is([hidden], [aria-hidden=true], [style*="display:none"], [style*="display: none"])'
    ":not([role=tabpanel], [role=region], [hidden=until-found], :has(pre))"
)
_NAMED = f":is([class], div[id], ul[id]):not(pre, code, pre *, code *, {HEADINGS})"
_NAMES = (
    "nav|navbar|navigation|menu|sidebar|footer|breadcrumbs?|toc|pagination|skip|cookies?|consent|newsletter|modal|popup"
    "|share|sharing|social|related|comments|last-?(?:updated|modified|mod)|sr-only|visually-hidden|screen-reader-text"
)
_WHOLE_NAME = re.compile(rf"(?<!\S)(?:{_NAMES})(?!\S)")
_PART_OF_NAME = re.compile(rf"(?<![a-z])(?:{_NAMES})(?![a-z])")
_DATE_LINE = re.compile(r"(?:page )?last (?:modified|updated|edited)\b(?=.*\d).{1,60}", re.IGNORECASE)
_BOXES = "div, section, article, form"
_SURE_CONTENT = "h1, pre, table"


def likely_content(body: Element) -> Element:
    """Returns the element that holds the content, with all else removed from it."""
    content = _main_element(body)
    _remove_landmarks(content)
    _remove_date_lines(content)
    _remove_marked(content)
    if text_size(content) >= SHORT_TEXT:
        _remove_around_article(content)
        _remove_link_boxes(content)
    return content


def _main_element(body: Element) -> Element:
    """The page's `main`, unless that has neither the title nor much of the text, and so marks something else."""
    main = max(filter(text_size, body.select(_MAIN)), key=text_size, default=body)
    if holds(main, "h1") or not holds(body, "h1"):
        return main
    return main if max(_unlinked_size(main), SHORT_TEXT) >= MIN_MAIN_SHARE * _unlinked_size(body) else body


def _remove_landmarks(content: Element) -> None:
    """Removes what HTML or ARIA calls a menu, header or footer. A header leaves the page's only heading behind."""
    titles = content.select("h1")
    for landmark in content.select(_LANDMARKS):
        if landmark.tag == "header" and len(titles) == 1 and holds(landmark, "h1") and not holds(titles[0], "a"):
            landmark.insert_before(titles[0].extract())
        landmark.extract()


def _remove_marked(content: Element) -> None:
    """Removes what is named `sidebar` or the like, and then what has such a word in its name, is hidden or is a form.

    The second kind often wraps the content, as `has-sidebar` does. The first does so only for lack of an end tag.
    """
    names = {element: _names_of(element) for element in content.select(_NAMED)}
    suspects = [element for element in names if _PART_OF_NAME.search(names[element])]
    _remove_minor(content, [element for element in suspects if _WHOLE_NAME.search(names[element])], SHORT_TEXT)
    _remove_minor(content, [*suspects, *content.select(f"{_HIDDEN}, form")], 0)


def _remove_minor(content: Element, elements: list[Element], always_below: int) -> None:
    """Removes each of the elements, unless it holds the page's title or half of its text.

    Those with the same classes count together. Links do not count, so that the length of a menu decides nothing.
    """
    limit, titles = max(_unlinked_size(content) / 2, always_below), len(content.select("h1"))
    groups: dict[object, list[Element]] = {}
    for element in dict.fromkeys(elements):
        if not 0 < titles == len(element.select("h1")):
            groups.setdefault(element.attr("class") or element, []).append(element)
    for group in [group for group in groups.values() if sum(map(_unlinked_size, group)) < limit]:
        for element in group:
            element.extract()


def _names_of(element: Element) -> str:
    """Its classes and its id. A section's id is made from its heading, which may well be "Cookies"."""
    classes = element.attr("class") or ""
    has_own_id = element.tag in ("div", "ul") and "sect" not in classes
    return f"{classes} {element.attr('id') or '' if has_own_id else ''}".lower()


def _remove_date_lines(content: Element) -> None:
    for line in content.select("p, div, address"):
        if len(line) <= 5 and not holds(line, "p, div") and _DATE_LINE.fullmatch(line.text.strip()):
            line.extract()


def _remove_around_article(content: Element) -> None:
    """Removes the boxes beside the block that turbohtml's scoring takes for the article, if it has most of the text."""
    article = content.main_content()
    if article is None or text_size(article) < MIN_ARTICLE_SHARE * text_size(content):
        return
    while article != content and isinstance(parent := article.parent, Element):
        if not _is_running_text(parent):
            for box in _child_elements(parent):
                if box.matches(_BOXES) and _kind_of(box) != _kind_of(article) and not holds(box, _SURE_CONTENT):
                    box.extract()
        article = parent


def _remove_link_boxes(content: Element) -> None:
    """Removes the boxes that hold little but links, unless the page is mostly such boxes."""
    size = text_size(content)
    boxes: dict[Element, int] = {}
    for box in content.select("div:not(li *, pre *, table *, dl *)"):
        if holds(box, "a[href]") and not holds(box, _SURE_CONTENT) and boxes.keys().isdisjoint(box.ancestors):
            own = text_size(box)
            if _linked_size(box) > MIN_LINK_SHARE * own and not box.matches(f":is(p, {HEADINGS}):not(h1) + *"):
                boxes[box] = own
    if sum(boxes.values()) < MAX_BOXES_SHARE * size:
        for box in boxes:
            box.extract()


def _is_running_text(element: Element) -> bool:
    """Whether it has paragraphs or subheadings of its own, so that the boxes between them are notes or sections."""
    return any(child.tag in ("p", "h2", "h3") for child in _child_elements(element))


def _child_elements(element: Element) -> list[Element]:
    return [child for child in element.children if isinstance(child, Element)]


def _kind_of(element: Element) -> tuple[str, list[str]]:
    return element.tag, (element.attr("class") or "").split()[:1]


def _linked_size(element: Element) -> int:
    return sum(map(text_size, [element] if element.tag == "a" else element.select("a[href]")))


def _unlinked_size(element: Element) -> int:
    return text_size(element) - _linked_size(element)
