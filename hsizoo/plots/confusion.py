"""The picture of a confusion matrix."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from hsizoo.metrics import Report
from hsizoo.plots.common import keep_literal, save_figure
from hsizoo.text import printable

_MAX_NAMED = 40


def save_confusion_picture(path: Path, report: Report) -> None:
    """Pixel counts, shaded by their share of each true class."""
    count = len(report.classes)
    side = 2.5 + 0.42 * min(count, _MAX_NAMED)
    figure = Figure((side, side))
    ax = figure.add_subplot()
    shares = report.confusion / np.maximum(report.support, 1)[:, None]
    ax.imshow(shares, cmap="Blues", vmin=0, vmax=1, interpolation="nearest")
    ax.set(xlabel="Predicted", ylabel="True", title=f"OA {report.oa:.1%}, AA {report.aa:.1%}")
    if count <= _MAX_NAMED:
        names = [printable(name) for name in report.classes.names]
        ax.set_xticks(range(count), names, rotation=45, ha="right", rotation_mode="anchor")
        ax.set_yticks(range(count), names)
        keep_literal(ax.get_xticklabels() + ax.get_yticklabels())
        for row, col in np.argwhere(report.confusion):
            color = "white" if shares[row, col] > 0.5 else "black"
            ax.text(
                col, row, report.confusion[row, col], ha="center", va="center", color=color, size=7
            )
    save_figure(figure, path)
