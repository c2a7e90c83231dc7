"""Turning a session's text into HTML. Whatever the text holds, it runs nothing and loads nothing."""

import re
from functools import cache, lru_cache
from typing import TYPE_CHECKING

from django.utils.html import conditional_escape
from django.utils.safestring import SafeString
from Stemmer import Stemmer

from engine.archive.compression import printable
from engine.search.language import STOP_WORDS

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

MARKED_WORDS = 20
_TERMINAL_CODE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|[ -/]*[0-~])|[\x07\x08\x1b]")
_MARKUP = re.compile(r"(<[^>]*>|&#?\w+;)")


def plain(text: str) -> str:
    """Remove a terminal's colour and cursor codes, and the blank lines at both ends."""
    return printable(_TERMINAL_CODE.sub("", text)).replace("\r\n", "\n").lstrip("\n").rstrip()


@lru_cache(maxsize=256)  # a running session's page is drawn again at every step
def markdown(text: str) -> SafeString:
    """Render Markdown without its raw HTML. An image becomes a link."""
    parser = _parser()
    tokens = parser.parse(plain(text))
    for block in tokens:
        for token in (block, *(block.children or ())):
            _tame(token)
    return SafeString(parser.renderer.render(tokens, parser.options, {}))


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    return MarkdownIt("js-default", {"html": False, "breaks": True, "maxNesting": 20}).disable("image")


def _tame(token: "Token") -> None:
    if alignment := token.attrs.pop("style", ""):  # of a table's cell. The content security policy allows no style
        token.attrs["class"] = str(alignment).replace("text-align:", "to-")
    if token.type in ("heading_open", "heading_close"):
        token.tag = f"h{min(int(token.tag[1]) + 2, 6)}"  # below the page's own
    if token.type == "link_open":
        address = str(token.attrs["href"])
        token.attrs = {"title": address}
        if address.lower().startswith(("http://", "https://")):
            token.attrs |= {"href": address, "rel": "noreferrer"}


def words_of(query: str) -> re.Pattern[str]:
    """Make a pattern for a query's words, which takes their other endings too and no stop word, as the search does."""
    words = re.findall(r"[\u2e80-\ud7af]|[^\W\u2e80-\ud7af]{2,}", printable(query).lower())
    words = ([word for word in words if word not in STOP_WORDS] or words)[:MARKED_WORDS]
    stems = (rf"\b{re.escape(stem)}[a-z]{{0,5}}\b" for stem in Stemmer("english").stemWords(words) if len(stem) > 3)
    whole = (rf"\b{word}\b" if word.isascii() and len(word) < 4 else word for word in sorted(words, key=len)[::-1])
    return re.compile("|".join([*stems, *whole]) or "(?!)", re.IGNORECASE)


def marked(text: str, query: str) -> SafeString:
    """Highlight a query's words in a text, or between the tags of HTML that was rendered here."""
    html = conditional_escape(text)
    if not query:
        return html
    words, pieces = words_of(query), _MARKUP.split(html)
    pieces[::2] = [words.sub(r"<mark>\g<0></mark>", piece) for piece in pieces[::2]]
    return SafeString("".join(pieces))
