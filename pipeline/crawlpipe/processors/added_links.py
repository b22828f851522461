"""Links that a processor adds with more than a URL: a context, no cost in depth, or a POST's body."""

from typing import Any, Literal, NamedTuple

from crawlpipe.model.posts import Post

MAX_ADDED_BYTES = 16 * 2**20  # Of the contexts and POST bodies of one page.


class AddedLink(NamedTuple):
    url: str
    kind: Literal["page", "asset"] = "page"
    post: Post | None = None
    context: Any = None
    same_depth: bool = False

    def after(self, first: "AddedLink") -> "AddedLink":
        """Returns the link when the page adds it a second time. The first context wins."""
        context = self.context if first.context is None else first.context
        return first._replace(context=context, same_depth=first.same_depth or self.same_depth)
