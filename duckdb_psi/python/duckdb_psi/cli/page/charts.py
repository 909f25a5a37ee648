"""The pictures, as SVG to put into a page. Matplotlib escapes their text."""

import io
import math
import textwrap
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import matplotlib
from markupsafe import Markup
from matplotlib import patches
from matplotlib.axes import Axes
from matplotlib.figure import Figure as Canvas
from matplotlib.ticker import MaxNLocator

from duckdb_psi.cli.page.parts import Figure, number
from duckdb_psi.messages import printable

OURS = "#2f6fad"
THEIRS = "#dd8a2c"
GREY = "#9aa3ad"
INK = "#1d2733"
HATCH = "///"
WIDTH_INCHES = 8
# A circle is never drawn smaller than this, where the other has the radius 1.
LEAST_RADIUS = 0.08

# A side of a heat map: its title, and the label of each row or column.
Axis = tuple[str, list[str]]


@dataclass(frozen=True)
class Circle:
    size: int
    label: str


def overlap(ours: Circle, theirs: Circle, shared: int | None, label: str) -> Markup:
    """Two circles whose common area stands for `shared`, or is hatched if that was withheld."""
    largest = max(ours.size, theirs.size, 1)
    left, right = (max(math.sqrt(c.size / largest), LEAST_RADIUS) for c in (ours, theirs))
    part = 0.15 if shared is None else shared / max(min(ours.size, theirs.size), 1)
    distance = distance_for(left, right, part)
    with canvas(3.8) as axes:
        for centre, radius, colour in (distance, right, THEIRS), (0, left, OURS):
            circle = patches.Circle((centre, 0), radius, color=colour, alpha=0.5, linewidth=0)
            axes.add_patch(circle)
        if shared is None:
            lens = patches.Circle((distance, 0), right, fc="white", ec=GREY, hatch=HATCH)
            axes.add_patch(lens).set_clip_path(circle)
        start, end = min(-left, distance - right), max(left, distance + right)
        axes.text(start - 0.1, 0, ours.label, ha="right", va="center", color=OURS, size=13)
        axes.text(end + 0.1, 0, theirs.label, ha="left", va="center", color="#a55d0c", size=13)
        middle = (max(-left, distance - right) + min(left, distance + right)) / 2
        pointer = {"arrowstyle": "-", "color": INK} if part else None
        axes.annotate(label, (middle, 0), (middle, 1.1), ha="center", size=13, arrowprops=pointer)
        axes.set(xlim=(start - 1.2, end + 1.2), ylim=(-1.05, 1.5), aspect="equal")
        axes.set_axis_off()
        return as_svg(axes)


def fit_one_scale(ours: Circle, theirs: Circle) -> bool:
    return min(ours.size, theirs.size) >= max(ours.size, theirs.size, 1) * LEAST_RADIUS**2


def distance_for(left: float, right: float, part: float) -> float:
    """Between the centres of two circles that have this part of the smaller in common."""
    near, far = abs(left - right), left + right
    if not part:
        return far + 0.1
    wanted = part * math.pi * min(left, right) ** 2
    for _ in range(30):
        middle = (near + far) / 2
        if segment(left, right, middle) + segment(right, left, middle) > wanted:
            near = middle
        else:
            far = middle
    return far


def segment(radius: float, other: float, distance: float) -> float:
    """The area of a circle beyond the chord that it has in common with another."""
    cosine = (distance**2 + radius**2 - other**2) / (2 * distance * radius)
    angle = 2 * math.acos(min(max(cosine, -1), 1))
    return radius**2 * (angle - math.sin(angle)) / 2


def bars(figures: list[tuple[str, Figure]], colours: list[str] | None = None) -> Markup:
    """A bar for each figure, with a whisker for its noise."""
    values = [(float(f.value), f.margin) for _, f in figures if f.value is not None]
    low = min([0, *(value - margin for value, margin in values)])
    high = max([0, *(value + margin for value, margin in values)]) or 1
    with canvas(0.6 + 0.36 * len(figures)) as axes:
        for place, (_, figure) in enumerate(figures):
            if figure.value is None:
                end = (high - low) / 12
                axes.barh(place, end, 0.7, color="white", edgecolor=GREY, hatch=HATCH)
            else:
                value = float(figure.value)
                end = max(value + figure.margin, 0)
                colour = colours[place] if colours else OURS
                whisker = figure.margin or None
                axes.barh(place, value, 0.7, color=colour, xerr=whisker, ecolor=INK, capsize=3)
            axes.annotate(
                str(figure), (end, place), (5, 0), textcoords="offset points", va="center"
            )
        axes.set_yticks(range(len(figures)), [short(label, 44) for label, _ in figures])
        axes.set(xlim=(low, high + (high - low) / 5), ylim=(len(figures) - 0.5, -0.5))
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
        axes.xaxis.set_major_formatter("{x:,.12g}")
        axes.axvline(0, color=GREY, linewidth=0.8)
        axes.tick_params(left=False, color=GREY)
        axes.spines[["left", "top", "right"]].set_visible(False)
        return as_svg(axes)


def heat_map(grid: list[list[Figure]], down: Axis, across: Axis) -> Markup:
    """Each cell has its figure, on a colour that is darker for a larger one."""
    (row_title, row_labels), (column_title, column_labels) = down, across
    largest = max(abs(float(figure.value or 0)) for row in grid for figure in row) or 1
    with canvas(1.2 + 0.42 * len(grid)) as axes:
        for y, row in enumerate(grid):
            for x, figure in enumerate(row):
                draw_cell(axes, x, y, figure, largest)
        letters = 64 // len(column_labels)
        wrapped = [textwrap.fill(short(label, 3 * letters), letters) for label in column_labels]
        axes.set_xticks(range(len(column_labels)), wrapped)
        axes.set_yticks(range(len(row_labels)), [short(label) for label in row_labels])
        axes.set(xlim=(-0.5, len(column_labels) - 0.5), ylim=(len(row_labels) - 0.5, -0.5))
        axes.set_xlabel(short(column_title, 60), weight="bold")
        axes.set_ylabel(short(row_title, 12 + 4 * len(grid)), weight="bold")
        axes.xaxis.set_label_position("top")
        axes.tick_params(length=0, labeltop=True, labelbottom=False)
        axes.spines[:].set_visible(False)
        return as_svg(axes)


def draw_cell(axes: Axes, x: int, y: int, figure: Figure, largest: float) -> None:
    cell = patches.Rectangle((x - 0.49, y - 0.47), 0.98, 0.94, linewidth=0)
    axes.add_patch(cell)
    if figure.value is None:
        cell.set(facecolor="white", edgecolor=GREY, hatch=HATCH)
        backing = {"facecolor": "white", "linewidth": 0, "pad": 1.5}
        axes.text(x, y, "withheld", ha="center", va="center", size=9, bbox=backing)
        return
    depth = 0 if figure.is_within_noise else abs(float(figure.value)) / largest
    shades = matplotlib.colormaps["Oranges" if figure.value < 0 and depth else "Blues"]
    cell.set_facecolor(shades(0.05 + 0.8 * depth))
    text = number(round(figure.value) if largest >= 1000 else figure.value)
    text = f"[{text}]" if figure.is_within_noise else text
    axes.text(x, y, text, ha="center", va="center", size=9, color="white" if depth > 0.65 else INK)


def short(label: str, most: int = 28) -> str:
    text = printable(label[: most + 1])
    return text if len(text) <= most else text[: most - 1] + "…"


@contextmanager
def canvas(height_inches: float) -> Iterator[Axes]:
    """Whatever the user's own settings of Matplotlib are, text is set as text and never as TeX."""
    with matplotlib.rc_context(), warnings.catch_warnings():
        # The browser picks the font, so one that lacks a letter here does no harm.
        warnings.filterwarnings("ignore", "Glyph .* missing")
        warnings.filterwarnings("ignore", "Matplotlib currently does not support")
        matplotlib.rcdefaults()
        matplotlib.rcParams["svg.fonttype"] = "none"
        matplotlib.rcParams["text.parse_math"] = False
        matplotlib.rcParams["text.color"] = INK
        matplotlib.rcParams["axes.edgecolor"] = GREY
        yield Canvas((WIDTH_INCHES, height_inches)).add_axes((0.1, 0.1, 0.9, 0.85))


def as_svg(axes: Axes) -> Markup:
    text = io.StringIO()
    no_metadata = dict.fromkeys(["Creator", "Date", "Format", "Type"])
    canvas = axes.get_figure(root=True)
    assert canvas
    canvas.savefig(text, format="svg", bbox_inches="tight", metadata=no_metadata)
    svg = text.getvalue()
    return Markup(svg[svg.index("<svg") :])
