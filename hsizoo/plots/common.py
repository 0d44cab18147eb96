"""What all pictures share."""

import warnings
from collections.abc import Iterable
from pathlib import Path

from matplotlib import font_manager, rcParams
from matplotlib.figure import Figure
from matplotlib.text import Text

from hsizoo.atomic import staged
from hsizoo.console import notice

_WIDE_FONTS = (
    "Noto Sans CJK SC",
    "Noto Sans CJK JP",
    "WenQuanYi Micro Hei",
    "Microsoft YaHei",
    "PingFang SC",
    "Arial Unicode MS",
)


def keep_literal(texts: Iterable[Text]) -> None:
    """Show users' text as it is: never as mathematics, and in a font that has its script."""
    installed = {font.name for font in font_manager.fontManager.ttflist}
    family = [*rcParams["font.family"], *(name for name in _WIDE_FONTS if name in installed)]
    for text in texts:
        text.set(parse_math=False, usetex=False, fontfamily=family)


def save_figure(figure: Figure, path: Path) -> None:
    """Write a figure atomically, grown to fit its legend."""
    with staged(path.parent) as scratch, warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        figure.savefig(scratch / path.name, dpi=150, bbox_inches="tight")
    if any("missing from" in str(warning.message) for warning in caught):
        notice(
            f"{path.name} shows boxes for characters that no font here has. Install Noto Sans CJK."
        )
