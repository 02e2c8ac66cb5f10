"""One look for every figure: a fixed, colour-blind-safe colour for each learner and policy."""

import io
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import cycle
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

# Paul Tol's muted and vibrant schemes
COLOURS = {
    "no-regret": "#332288",
    "queued-no-regret": "#88CCEE",
    "better-response": "#44AA99",
    "fictitious": "#117733",
    "courteous": "#CC6677",
    "fair": "#882255",
    "strongest": "#DDCC77",
    "q-learning": "#AA4499",
    "random": "#999933",
    "full-csi": "#000000",
    "dqn": "#332288",
    "dqn-shared": "#CC6677",
    "exact": "#117733",
    "local-only": "#88CCEE",
    "offload-only": "#882255",
    "greedy": "#117733",
    "split": "#44AA99",
    "group": "#AA4499",
}
OTHERS = ("#EE7733", "#0077BB", "#009988", "#EE3377", "#33BBEE", "#8A4513", "#666666", "#CC3311")
INK, FAINT, ALARM, BLUE = "#1B2430", "#B4BCC6", "#CC3311", "#0077BB"
SIZE = (4.6, 3.0)  # inches; text is still readable in one column of a paper, or on a phone
_RC: Any = {
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#66707C",
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "xtick.color": "#66707C",
    "ytick.color": "#66707C",
    "xtick.labelcolor": INK,
    "ytick.labelcolor": INK,
    "grid.color": "#E6E9ED",
    "legend.frameon": False,
    "text.parse_math": False,  # users' names are text, whatever dollars they hold
    "svg.fonttype": "none",
    "svg.hashsalt": "edgebed",
    "pdf.fonttype": 42,
}


def colour(name: str) -> str:
    return COLOURS.get(name, BLUE)


def palette(names: Iterable[str]) -> dict[str, str]:
    """Built-in names keep their colours, and the rest take the others in turn."""
    others = cycle(OTHERS)
    return {name: COLOURS.get(name) or next(others) for name in dict.fromkeys(names)}


@contextmanager
def styled() -> Iterator[None]:
    with matplotlib.rc_context(_RC):
        yield


def new_axes(x_label: str, y_label: str, size: tuple[float, float] = SIZE) -> Axes:
    axes = Figure(size, layout="constrained").subplots()
    axes.set(xlabel=x_label, ylabel=y_label)
    axes.grid(axis="y")
    return axes


def row_axes(x_label: str, names: list[str], row_inches: float = 0.26) -> Axes:
    """Axes with a row for each name, from the top down, at y = 0, 1, 2..."""
    axes = new_axes(x_label, "", (SIZE[0], 0.8 + row_inches * len(names)))
    axes.set_yticks(range(len(names)), names)
    axes.set_ylim(len(names) - 0.5, -0.5)
    axes.tick_params(axis="y", length=0)
    axes.locator_params(axis="x", nbins=5)
    axes.grid(False)
    axes.grid(axis="x")
    return axes


def legend_name(name: str) -> str:
    """Matplotlib leaves a name that starts with an underscore out of the legend."""
    return f" {name}" if name.startswith("_") else name


def legend(axes: Axes) -> None:
    """Above the plot, which keeps its size however many names there are."""
    figure, names = axes.figure, axes.get_legend_handles_labels()[1]
    assert isinstance(figure, Figure)
    if not names:
        return
    handle = 2.4 if len(names) < 10 else 4.0  # ems; many series need longer dash patterns
    widths = [0.23 + handle / 9 + 0.062 * len(name) for name in names]  # inches
    room = figure.get_figwidth() - 0.1
    columns = len(names) if sum(widths) <= room else max(1, int(room / max(widths)))
    figure.set_figheight(figure.get_figheight() + 0.17 * ((len(names) - 1) // columns))
    figure.set_figwidth(max(figure.get_figwidth(), *widths))
    figure.legend(loc="outside upper center", ncols=columns, fontsize=8, columnspacing=1.2, handlelength=handle)


def rendered(axes: Axes, kind: str) -> bytes:
    """The figure as svg or pdf, without a date, so that the same run gives the same file."""
    figure, file = axes.figure, io.BytesIO()
    assert isinstance(figure, Figure)
    figure.savefig(file, format=kind, metadata={"Date" if kind == "svg" else "CreationDate": None})
    figure.set_layout_engine("none")  # it is laid out now
    return file.getvalue()
