"""Draws line and bar charts with logarithmic axes, as SVG."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from html import escape

WIDTH, HEIGHT = 440, 310
LEFT, RIGHT, TOP, BOTTOM = 60, 420, 36, 264
COLOURS = ("#0072b2", "#d55e00")


@dataclass
class Panel:
    title: str
    series: Mapping[str, Sequence[float]]


def text(x: float, y: float, content: str, anchor: str = "middle", fill: str = "#333") -> str:
    place = f'x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}"'
    return f'<text {place} fill="{fill}">{escape(content)}</text>'


def axis(
    values: Sequence[float], start: float, end: float
) -> tuple[Callable[[float], float], dict[str, float]]:
    """The function from a value to its position, and the position of each power of ten."""
    low = math.floor(math.log10(min(values)))
    high = max(low + 1, math.ceil(math.log10(max(values)) - 0.01))

    def position(value: float) -> float:
        return start + (math.log10(value) - low) / (high - low) * (end - start)

    def label(power: int) -> str:
        thousands = min(max(power, 0) // 3, 2)
        return f"{10.0 ** (power - 3 * thousands):g}{('', 'k', 'M')[thousands]}"

    return position, {label(power): position(10.0**power) for power in range(low, high + 1)}


def chart(x_title: str, xs: Sequence[float], panel: Panel) -> Iterator[str]:
    to_x, x_ticks = axis(xs, LEFT, RIGHT)
    to_y, y_ticks = axis([y for ys in panel.series.values() for y in ys], BOTTOM, TOP)
    yield text((LEFT + RIGHT) / 2, TOP - 16, panel.title)
    yield text((LEFT + RIGHT) / 2, HEIGHT - 8, x_title)
    for label, x in x_ticks.items():
        yield text(x, BOTTOM + 18, label)
    for label, y in y_ticks.items():
        yield f'<path d="M{LEFT} {y:.0f}H{RIGHT}" stroke="#ddd"/>'
        yield text(LEFT - 8, y + 4, label, "end")
    for number, (name, ys) in enumerate(panel.series.items()):
        colour, points = COLOURS[number], [(to_x(x), to_y(y)) for x, y in zip(xs, ys, strict=True)]
        line = " ".join(f"{x:.0f},{y:.0f}" for x, y in points)
        yield f'<polyline points="{line}" fill="none" stroke="{colour}" stroke-width="2"/>'
        yield from (f'<circle cx="{x:.0f}" cy="{y:.0f}" r="3" fill="{colour}"/>' for x, y in points)
        yield text(LEFT + 8, TOP + 32 - 16 * number, name, "start", colour)


def picture(width: int, height: int, parts: Iterable[str]) -> str:
    size, font = f'width="{width}" height="{height}"', 'font-family="sans-serif" font-size="13"'
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" {size} {font}>'
    return "\n".join([opening, f'<rect {size} fill="#fff"/>', *parts, "</svg>", ""])


def draw(x_title: str, xs: Sequence[float], panels: Sequence[Panel]) -> str:
    parts: list[str] = []
    for number, panel in enumerate(panels):
        shift = f'<g transform="translate({WIDTH * number})">'
        parts += [shift, *chart(x_title, xs, panel), "</g>"]
    return picture(WIDTH * len(panels), HEIGHT, parts)


def draw_bars(title: str, labels: Sequence[str], series: Mapping[str, Sequence[float]]) -> str:
    """Ratios, as bars that start from 1."""
    left, right, row, bar = 150, 2 * WIDTH - 50, 30, 12
    bottom = TOP + row * len(labels)
    to_x, ticks = axis([1, *(value for values in series.values() for value in values)], left, right)
    parts = [text(left, TOP - 16, title, "start")]
    for label, x in ticks.items():
        parts += [f'<path d="M{x:.0f} {TOP}V{bottom}" stroke="#ddd"/>', text(x, bottom + 16, label)]
    parts += [text(left - 8, TOP + row * at + 16, it, "end") for at, it in enumerate(labels)]
    for number, (name, values) in enumerate(series.items()):
        colour = COLOURS[number]
        parts.append(text(right - 250 + 130 * number, TOP - 16, name, "start", colour))
        for at, value in enumerate(values):
            y, end = TOP + row * at + bar * number, to_x(value)
            shape = f"M{to_x(1):.0f} {y}H{end:.0f}v{bar - 1}H{to_x(1):.0f}"
            parts.append(f'<path d="{shape}" fill="{colour}"/>')
            parts.append(text(max(end, to_x(1)) + 4, y + bar - 1, f"{value:.1f}", "start", colour))
    return picture(2 * WIDTH, bottom + 28, parts)
