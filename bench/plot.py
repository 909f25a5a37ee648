"""The plots of the docs, as SVG."""

import math
from dataclasses import dataclass

COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7"]
LEFT, RIGHT, TOP, BOTTOM = 70, 520, 40, 340


@dataclass
class Point:
    mbps: int
    seconds: float
    measured: bool


def draw(title: str, lines: dict[str, list[Point]]) -> str:
    """Seconds against bandwidth, on logarithmic axes."""
    points = [point for line in lines.values() for point in line]
    speeds = sorted({point.mbps for point in points})
    low = math.floor(math.log10(min(point.seconds for point in points)))
    high = math.ceil(math.log10(max(point.seconds for point in points)))

    def x(mbps: float) -> int:
        return round(LEFT + (RIGHT - LEFT) * math.log(mbps / speeds[0], speeds[-1] / speeds[0]))

    def y(seconds: float) -> int:
        return round(BOTTOM - (BOTTOM - TOP) * (math.log10(seconds) - low) / (high - low))

    middle = (LEFT + RIGHT) // 2
    shapes = [text(middle, 22, title), text(middle, BOTTOM + 42, "Mbit/s in each direction")]
    for mbps in speeds:
        shapes += [
            path([(x(mbps), TOP), (x(mbps), BOTTOM)], "#ddd"),
            text(x(mbps), BOTTOM + 20, f"{mbps:,}"),
        ]
    for seconds in (10.0**power for power in range(low, high + 1)):
        shapes.append(path([(LEFT, y(seconds)), (RIGHT, y(seconds))], "#ddd"))
        shapes.append(text(LEFT - 10, y(seconds) + 4, f"{seconds:g} s", "end"))
    for row, ((name, line), colour) in enumerate(zip(lines.items(), COLOURS, strict=True)):
        shapes.append(path([(x(point.mbps), y(point.seconds)) for point in line], colour))
        shapes += [dot(x(point.mbps), y(point.seconds), colour, point.measured) for point in line]
        shapes += legend(row, name, colour, filled=True)
    shapes += legend(len(lines) + 1, "measured", "#333", filled=True)
    shapes += legend(len(lines) + 2, "computed", "#333", filled=False)
    return picture(shapes, 395)


def bars(title: str, values: dict[str, float]) -> str:
    left, longest, shapes = 180, max(values.values()), [text(325, 22, title)]
    for row, (name, value) in enumerate(values.items()):
        y, width = TOP + 26 * row, round(410 * value / longest)
        shapes += [
            text(left - 10, y + 14, name, "end"),
            f'<rect x="{left}" y="{y}" width="{width}" height="18" fill="{COLOURS[0]}"/>',
            text(left + width + 8, y + 14, f"{value:.1f}", "start"),
        ]
    return picture(shapes, TOP + 26 * len(values) + 6)


def picture(shapes: list[str], height: int) -> str:
    font = 'font-family="sans-serif" font-size="13"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 650 {height}" {font}>'
    return "\n".join(
        [head, f'<rect width="650" height="{height}" fill="white"/>', *shapes, "</svg>\n"]
    )


def legend(row: int, name: str, colour: str, filled: bool) -> list[str]:
    y = TOP + 10 + 22 * row
    return [dot(RIGHT + 25, y, colour, filled), text(RIGHT + 38, y + 4, name, "start")]


def text(x: int, y: int, words: str, anchor: str = "middle") -> str:
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}">{words}</text>'


def path(points: list[tuple[int, int]], colour: str) -> str:
    places = " ".join(f"{x},{y}" for x, y in points)
    return f'<polyline points="{places}" fill="none" stroke="{colour}" stroke-width="1.5"/>'


def dot(x: int, y: int, colour: str, filled: bool) -> str:
    fill = colour if filled else "white"
    return f'<circle cx="{x}" cy="{y}" r="4" fill="{fill}" stroke="{colour}" stroke-width="1.5"/>'
