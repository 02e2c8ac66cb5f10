"""One look for every figure: a fixed, colour-blind-safe colour for each learner and policy."""

import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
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
    "strongest": "#DDCC77",
    "q-learning": "#AA4499",
    "random": "#999933",
    "full-csi": "#000000",
    "dqn": "#332288",
    "dqn-shared": "#CC6677",
    "exact": "#117733",
    "local-only": "#88CCEE",
    "offload-only": "#882255",
}
OTHERS = ("#EE7733", "#0077BB", "#009988", "#EE3377", "#33BBEE", "#CC3311")
INK, FAINT, ALARM = "#000000", "#BBBBBB", "#CC3311"
_RC: Any = {
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": "#E6E6E6",
    "legend.frameon": False,
    "text.parse_math": False,  # users' names are text, whatever dollars they hold
    "svg.fonttype": "none",
    "svg.hashsalt": "edgebed",
    "pdf.fonttype": 42,
}


def colour(name: str) -> str:
    return COLOURS.get(name) or OTHERS[zlib.crc32(name.rpartition("/")[2].encode()) % len(OTHERS)]


@contextmanager
def styled() -> Iterator[None]:
    with matplotlib.rc_context(_RC):
        yield


def new_axes(x_label: str, y_label: str, size: tuple[float, float] = (5.2, 3.4)) -> Axes:
    axes = Figure(size, layout="constrained").subplots()
    axes.set(xlabel=x_label, ylabel=y_label)
    axes.grid(axis="y")
    return axes


def legend(axes: Axes, columns: int = 3) -> None:
    """Above the plot, which keeps its size however many names there are."""
    figure, names = axes.figure, axes.get_legend_handles_labels()[1]
    assert isinstance(figure, Figure)
    column_inches = 0.55 + 0.062 * max(map(len, names), default=0)
    columns = columns if len(names) <= 5 and column_inches < 1.7 else max(1, min(columns, int(4.5 / column_inches)))
    figure.set_figheight(figure.get_figheight() + 0.17 * ((len(names) - 1) // columns))
    axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=columns, fontsize=8, borderaxespad=0.2)


def rendered(axes: Axes, kind: str) -> bytes:
    """The figure as svg, pdf or png, without a date, so that the same run gives the same file."""
    figure, file = axes.figure, io.BytesIO()
    assert isinstance(figure, Figure)
    figure.savefig(
        file, format=kind, dpi=150, metadata={"svg": {"Date": None}, "pdf": {"CreationDate": None}}.get(kind)
    )
    figure.set_layout_engine("none")  # it is laid out now
    return file.getvalue()
