"""Keeping users' text inert where it is shown."""

import re

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")
_MARKDOWN = re.compile(r"[\\`*\[\]<>|&~$#!@]|:(?! )|(?<![^\W_])_|_(?![^\W_])")
_LATEX = str.maketrans(
    {sign: f"\\{sign}" for sign in "&%$#_{}"}
    | {sign: f"{{{sign}}}" for sign in "[]*"}  # these would extend the line break before them
    | {"±": r"$\pm$", "†": r"\dag{}", "\\": r"\textbackslash{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}"}
    | {"~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
)


def printable(text: str) -> str:
    """`text` on one line, with control characters spelled out so that no terminal obeys them."""
    return _CONTROL.sub(lambda match: repr(match[0])[1:-1], text)


def markdown_text(text: str) -> str:
    """`text` as Markdown that renders to itself, also inside a table."""
    return _MARKDOWN.sub(lambda match: f"&#{ord(match[0])};", printable(text))


def latex_text(text: str) -> str:
    """`text` as LaTeX that prints itself, also inside a table."""
    return printable(text).translate(_LATEX)
