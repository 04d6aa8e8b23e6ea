"""Measures P@1 against training time for each value of --negatives, as a table and a plot."""

import json
import math
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from measure import Command, print_table, run_command, run_json

COLOURS = {"lsh": "#0072b2", "uniform": "#e69f00", "all": "#009e73"}


class Point(NamedTuple):
    epochs: int
    seconds: float
    precision: float  # P@1, in percent
    step_seconds: float  # NaN unless the flags include --profile


Curves = dict[str, list[Point]]


def read_step_seconds(model: Path) -> float:
    profile = json.loads(Path(f"{model}.profile.json").read_text())
    return float(sum(row["seconds"] for row in profile["rows"]))


def measure_curves(
    nnsim: str | Path, directory: Path, epochs: Mapping[str, Sequence[int]], flags: Command
) -> Curves:
    """Each point is a separate run, because the learning-rate schedule depends on the epochs."""
    model = directory / "model.nnsim"

    def measure_point(negatives: str, count: int) -> Point:
        settings: Command = ["--negatives", negatives, "--epochs", count, *flags]
        seconds = run_command(
            [nnsim, "train", directory / "train.txt", "-o", model, *settings]
        ).seconds
        scores = run_json(nnsim, "verify", model, directory / "test.txt", "--json")
        step_seconds = read_step_seconds(model) if "--profile" in flags else math.nan
        return Point(count, seconds, 100 * scores["accuracy"], step_seconds)

    curves = {
        kind: [measure_point(kind, count) for count in counts] for kind, counts in epochs.items()
    }
    print_table(
        ("`--negatives`", "Epochs", "Seconds", "Seconds in steps", "P@1"),
        (
            (
                f"`{kind}`",
                str(point.epochs),
                f"{point.seconds:.2f}",
                f"{point.step_seconds:.2f}",
                f"{point.precision:.1f}",
            )
            for kind, points in curves.items()
            for point in points
        ),
    )
    return curves


def plot_curves(curves: Curves, title: str, path: Path) -> None:
    points = [point for curve in curves.values() for point in curve]
    left = math.floor(math.log2(min(point.seconds for point in points)))
    right = math.floor(math.log2(max(point.seconds for point in points))) + 1
    low = math.floor(min(point.precision for point in points))
    high = math.floor(max(point.precision for point in points)) + 1

    def scale_x(seconds: float) -> float:
        return round(50 + 400 * (math.log2(seconds) - left) / (right - left), 1)

    def scale_y(precision: float) -> float:
        return round(270 - 230 * (precision - low) / (high - low), 1)

    def format_text(x: float, y: float, content: str, style: str = 'text-anchor="middle"') -> str:
        return f'<text x="{x}" y="{y}" {style}>{content}</text>'

    elements = ['<rect width="540" height="320" fill="white"/>', format_text(250, 22, title)]
    elements += [
        format_text(250, 308, "Seconds of the whole train command"),
        format_text(25, 28, "P@1"),
    ]
    for seconds in (2.0**power for power in range(left, right + 1)):
        elements.append(f'<path d="M{scale_x(seconds)} 40V270" stroke="#ddd"/>')
        elements.append(format_text(scale_x(seconds), 287, f"{seconds:g}"))
    for precision in range(low, high + 1, 1 + (high - low) // 10):
        elements.append(f'<path d="M50 {scale_y(precision)}H450" stroke="#ddd"/>')
        elements.append(format_text(30, scale_y(precision) + 4, str(precision)))
    for index, (kind, curve) in enumerate(curves.items()):
        colour = COLOURS[kind]
        coordinates = [(scale_x(point.seconds), scale_y(point.precision)) for point in curve]
        line = " ".join(f"{x},{y}" for x, y in coordinates)
        elements.append(
            f'<polyline points="{line}" fill="none" stroke="{colour}" stroke-width="2"/>'
        )
        elements += [
            f'<circle cx="{cx}" cy="{cy}" r="4" fill="{colour}"/>' for cx, cy in coordinates
        ]
        elements.append(format_text(465, 55 + 20 * index, kind, f'fill="{colour}"'))
    attributes = (
        'xmlns="http://www.w3.org/2000/svg" width="540" height="320" font-family="sans-serif"'
    )
    path.write_text("\n".join([f'<svg {attributes} font-size="13">', *elements, "</svg>\n"]))
    print(f"Wrote the plot to {path}", file=sys.stderr)
