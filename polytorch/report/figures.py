"""Figures in the reports' style, and as files for a paper.

Figures are laid out with matplotlib's 10 pt text. Scaled to a journal's column, that is 7.3 pt.
"""

import io
import re
import warnings
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.collections import QuadMesh
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogFormatterSciNotation, LogLocator, NullLocator

ONE_COLUMN_IN, TWO_COLUMNS_IN = 4.6, 9.6  # as laid out
ONE_COLUMN_MM, TWO_COLUMNS_MM = 85, 178  # as printed
MAX_VECTOR_POINTS = 3000  # more markers than this become an image inside the SVG
SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


def panels(
    columns: int = 1, height: float = 3.4, wide: bool = False, rows: int = 1
) -> tuple[Figure, list[Any]]:
    """Axes side by side, made without pyplot and its global state.

    One panel fills one column of a journal's page. Several panels, or a `wide` one, fill two. With
    more `rows`, the panels of a column share their x axis.
    """
    width = TWO_COLUMNS_IN if wide or columns > 1 else ONE_COLUMN_IN
    figure = Figure(figsize=(width, height), layout="constrained")
    axes = list(figure.subplots(rows, columns, sharex="col", squeeze=False).flat)
    for panel in axes:
        panel.spines[["top", "right"]].set_visible(False)
        panel.grid(alpha=0.25)
        panel.set_axisbelow(True)
    return figure, axes


def fix_margins(figure: Figure, wspace: float = 0.36) -> None:
    """Give a wide row of panels room for their labels, and for one line of legend or titles above.

    Matplotlib finds its own layout by drawing the figure, which doubles the time.
    """
    figure.set_layout_engine(None)
    bottom, top = 0.52 / figure.get_figheight(), 1 - 0.42 / figure.get_figheight()
    figure.subplots_adjust(left=0.085, right=0.985, bottom=bottom, top=top, wspace=wspace)


def to_svg(figure: Figure) -> str:
    """The figure at the width of one or two columns, with text that stays text."""
    for panel in figure.axes:
        for line in panel.lines:
            line.set_rasterized(np.size(line.get_xdata()) > MAX_VECTOR_POINTS)
        for group in panel.collections:
            many = np.size(group.get_offsets()) > 2 * MAX_VECTOR_POINTS
            group.set_rasterized(many or isinstance(group, QuadMesh))
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "polytorch"}):
        svg = _draw(figure, "svg", 160, {"Date": None, "Creator": None}).decode()
    width, height = figure.get_size_inches()
    points = (ONE_COLUMN_MM if width < 1.25 * ONE_COLUMN_IN else TWO_COLUMNS_MM) * 72 / 25.4
    size = f'width="{points:.2f}pt" height="{points * height / width:.2f}pt"'
    svg = re.sub(r'width="[\d.]+pt" height="[\d.]+pt"', size, svg, count=1)
    return re.sub(r"[\x00-\x08\x0b\x0c\x0e-\x1f]", "", svg)  # XML forbids these in a user's label


def to_png(figure: Figure) -> bytes:
    """The figure for a screen."""
    return _draw(figure, "png", 90, {"Software": None})


def _draw(figure: Figure, form: str, dpi: int, metadata: dict[str, None]) -> bytes:
    for panel in figure.axes:
        for axis in (panel.xaxis, panel.yaxis):
            _plain_logarithmic_labels(axis)
    buffer = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # an SVG's viewer has other fonts
        figure.savefig(buffer, format=form, dpi=dpi, metadata=metadata)
    figure.set_layout_engine(None)  # the layout takes half the time, and is now known
    return buffer.getvalue()


def _plain_logarithmic_labels(axis: Any) -> None:
    """Matplotlib's own are typeset formulas, which are slow to draw and awkward to edit."""
    is_default = type(axis.get_major_formatter()) is LogFormatterSciNotation
    if axis.get_scale() != "log" or not is_default:
        return
    ends = np.log10(axis.get_view_interval())
    decades, is_short = np.ptp(ends), ends.min() > -4 and ends.max() < 5

    def label(value: float, _: int) -> str:
        mantissa, exponent = f"{value:.3e}".split("e")
        power = "10" + str(int(exponent)).translate(SUPERSCRIPTS)
        scientific = f"{float(mantissa):g}×{power}".removeprefix("1×")
        return f"{value:g}" if is_short else scientific

    if decades < 2:
        axis.set_major_locator(LogLocator(subs=(1, 2, 5) if decades > 0.7 else "all"))
    axis.set_major_formatter(FuncFormatter(label))
    axis.set_minor_locator(NullLocator())
