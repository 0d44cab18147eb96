"""Keeping users' text inert where it is shown."""

import re

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")
_MARKDOWN = re.compile(r"[\\`*_\[\]<>|&~$#!:@]")


def printable(text: str) -> str:
    """`text` on one line, with control characters spelled out so that no terminal obeys them."""
    return _CONTROL.sub(lambda match: repr(match[0])[1:-1], text)


def markdown_text(text: str) -> str:
    """`text` as Markdown that renders to itself, also inside a table."""
    return _MARKDOWN.sub(lambda match: f"&#{ord(match[0])};", printable(text))
