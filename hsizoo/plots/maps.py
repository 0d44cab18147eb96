"""Pictures of maps."""

from pathlib import Path
from typing import Any, cast

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from numpy.typing import ArrayLike

from hsizoo.data.classes import Classes
from hsizoo.data.labels import LabelMap, read_prediction
from hsizoo.data.nodata import valid_pixels
from hsizoo.data.scene import Scene
from hsizoo.data.tiles import cover, reading_shape
from hsizoo.plots.common import keep_literal, save_figure
from hsizoo.text import printable

_MAX_SIDE = 2000  # pixels; a larger map is thinned for display
_LEGEND_ROWS = 20
_LEGEND_MAX = 60
_RGB_NM = (640, 550, 460)


def plot_map(
    prediction: ArrayLike,
    scene: Scene | None = None,
    *,
    ax: Axes | None = None,
    classes: Classes | None = None,
) -> Figure:
    """Draw a class map with a legend, and return the figure.

    Args:
        prediction: (rows, columns) of class ids.
        scene: Its picture and its labels are drawn beside the map, and it names the classes.
        ax: Draw the map alone, into these axes.
        classes: The map's names and colours, such as `model.classes`, if not the scene's.

    Example:
        ```python
        plot_map(prediction, scene).savefig("map.png")
        ```
    """
    if ax is None:
        from matplotlib import pyplot

        return _draw_map(pyplot.figure(), prediction, scene, classes)
    labels = _as_labels(prediction, scene, classes)
    show(ax, painted(labels, labels.classes))
    add_legend(ax, labels.classes)
    return cast(Figure, ax.figure)


def save_map_picture(
    path: Path, prediction: ArrayLike, scene: Scene | None, classes: Classes | None
) -> None:
    """Write the figure of `plot_map`, without opening a window."""
    save_figure(_draw_map(Figure(), prediction, scene, classes), path)


def save_comparison(path: Path, maps: dict[str, np.ndarray], scene: Scene) -> None:
    """Write a scene's labels and several maps of it side by side, under the maps' titles."""
    panels = {"Ground truth": painted(scene.truth, scene.classes)} | {
        title: painted(_as_labels(values, scene, None), scene.classes)
        for title, values in maps.items()
    }
    aspect = float(np.clip(scene.shape[1] / scene.shape[0], 0.3, 4))
    columns = min(len(panels), max(2, round(5 / aspect**0.8)))
    rows = -(-len(panels) // columns)
    width = 2.1 * aspect**0.5
    figure = Figure(
        (columns * width + 2.4, max(4, rows * (width / aspect + 0.4))), layout="constrained"
    )
    grid = figure.add_gridspec(rows, columns + 1, width_ratios=(*[1] * columns, 0.001))
    for number, (title, image) in enumerate(panels.items()):
        ax = figure.add_subplot(grid[divmod(number, columns)])
        show(ax, image)
        keep_literal(
            [
                ax.set_title(
                    "\n".join(map(printable, title.splitlines())), fontsize="small", wrap=True
                )
            ]
        )
    margin = figure.add_subplot(grid[:, -1])
    margin.set_axis_off()
    add_legend(margin, scene.classes)
    save_figure(figure, path)


def _draw_map(
    figure: Figure, prediction: ArrayLike, scene: Scene | None, classes: Classes | None
) -> Figure:
    """Fill an empty figure with the scene, its labels and the map, as far as they are given."""
    if scene is not None and scene.labels is not None and classes is not None:
        scene = scene.with_labels(scene.truth.matched_to(classes))
    labels = _as_labels(prediction, scene, classes)
    shown = labels.classes if scene is None else scene.classes | labels.classes
    panels = {}
    if scene is not None:
        panels["Scene"] = composite(scene)
        if scene.labels is not None:
            panels["Ground truth"] = painted(scene.truth, shown)
    panels["Prediction"] = painted(labels, shown)
    add_legend(_lay_out(figure, panels, labels.shape), shown)
    return figure


def composite(scene: Scene) -> np.ndarray:
    """The scene as RGBA: in true colour if it has those wavelengths, else from three far bands."""
    usable = np.flatnonzero(scene.usable_bands)
    bands = usable[(len(usable) * np.array([0.5, 0.25, 0.1])).astype(int)]
    if scene.wavelengths is not None:
        distance = np.abs(scene.wavelengths[usable, None] - _RGB_NM)
        if distance.min(axis=0).max() < 50:
            bands = usable[distance.argmin(axis=0)]
    step = _step(scene.shape)
    image = np.zeros((*(-(-side // step) for side in scene.shape[:2]), 4), np.float32)
    for tile in cover(scene.shape, *reading_shape(scene.shape, scene.source.block)):
        (top, left), (skip_rows, skip_cols) = -(-tile.origin // step), -tile.origin % step
        piece = scene.read(tile)[skip_rows::step, skip_cols::step]
        target = image[top : top + piece.shape[0], left : left + piece.shape[1]]
        target[..., :3] = piece[..., bands]
        target[..., 3] = valid_pixels(piece, scene.usable_bands)
    if (valid := image[..., 3] > 0).any():
        low, high = np.percentile(image[valid, :3], (2, 98), axis=0)
        image[..., :3] = (image[..., :3] - low) / np.where(high > low, high - low, 1)
    return np.nan_to_num(image).clip(0, 1)


def _as_labels(prediction: ArrayLike, scene: Scene | None, classes: Classes | None) -> LabelMap:
    known = classes or Classes.of([])
    if scene is None:
        return read_prediction(prediction, known)
    return read_prediction(prediction, scene.classes | known, scene.shape)


def _step(shape: tuple[int, ...]) -> int:
    return -(-max(shape[:2]) // _MAX_SIDE)


def painted(labels: LabelMap, classes: Classes) -> np.ndarray:
    """RGB, black where there is no class."""
    table = np.zeros((np.iinfo(labels.values.dtype).max + 1, 3), np.float32)
    for id_ in labels.classes.ids:
        table[id_] = to_rgb(classes.color_of[id_])
    step = _step(labels.shape)
    return table[labels.values[::step, ::step]]


def _lay_out(figure: Figure, panels: dict[str, np.ndarray], shape: tuple[int, ...]) -> Axes:
    """Show the panels side by side, or stacked if they are wide. Returns the legend's axes."""
    aspect, count = shape[1] / shape[0], len(panels)
    if aspect > 2:
        grid = figure.add_gridspec(count, 2, width_ratios=(1, 0.001))
        cells: list[Any] = [grid[row, 0] for row in range(count)]
        figure.set_size_inches(12, max(4.5, count * (9 / aspect + 0.4)))
    else:
        grid = figure.add_gridspec(1, count + 1, width_ratios=(*[1] * count, 0.001))
        cells = [grid[0, column] for column in range(count)]
        height = 4.5 if aspect > 0.7 else 7
        figure.set_size_inches(count * max(height * aspect, 1.4) + 2.4, height + 0.2)
    figure.set_layout_engine("constrained")
    for cell, (title, image) in zip(cells, panels.items(), strict=True):
        show(figure.add_subplot(cell), image, title)
    margin = figure.add_subplot(grid[:, -1])
    margin.set_axis_off()
    return margin


def show(ax: Axes, image: np.ndarray, title: str | None = None) -> None:
    ax.imshow(image, interpolation="nearest")
    ax.set(xticks=[], yticks=[], title=title or ax.get_title())


def add_legend(ax: Axes, classes: Classes) -> None:
    entries = [(row["color"], printable(row["name"])) for row in classes.rows()]
    if len(entries) > _LEGEND_MAX:
        entries[_LEGEND_MAX - 1 :] = [("none", f"and {len(entries) - _LEGEND_MAX + 1} more")]
    legend = ax.legend(
        [Patch(facecolor=color) for color, _ in entries],
        [name for _, name in entries],
        loc="center left",
        bbox_to_anchor=(1.01, 0.5),
        ncols=max(1, -(-len(entries) // _LEGEND_ROWS)),
        frameon=False,
        fontsize="small",
    )
    keep_literal(legend.get_texts())
