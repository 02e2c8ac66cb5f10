"""What pages are made of, and the templates that turn them into HTML."""

import logging
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, ClassVar, Literal

from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.axes import Axes

from edgebed.report.style import rendered
from edgebed.report.words import Data, Headline, count
from edgebed_core.files import NotOurs, write_bytes

Tone = Literal["good", "warn", "bad", "plain"]
log = logging.getLogger(__name__)


@dataclass
class Plot:
    name: str  # of its files in figures/
    title: str
    caption: str
    axes: Axes
    network: Data | None = None  # what network.js needs to show a map through time in its place
    svg: str = ""
    files: list[str] = field(default_factory=list)
    kind: ClassVar = "plot"


@dataclass
class Cell:
    text: str
    tone: Tone = "plain"
    note: str = ""  # in small type below


@dataclass
class Table:
    title: str
    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[str | Cell]]
    figures: range = range(0)  # the columns that hold numbers
    by_ue: bool = False  # row n is UE n, and lights up with it on the map
    folded: bool = False
    kind: ClassVar = "table"

    def as_text(self) -> list[list[str]]:
        """The header and the rows, without the cells' notes."""
        return [[cell if isinstance(cell, str) else cell.text for cell in row] for row in (self.header, *self.rows)]


@dataclass
class Verdict:
    """One answer at the top of a page."""

    tone: Tone
    title: str
    lines: Sequence[str] = ()


@dataclass
class Section:
    title: str
    parts: Sequence[Plot | Table]
    headlines: Sequence[Headline] = ()


def draw(sections: Iterable[Section], folder: Path, formats: Sequence[str]) -> None:
    """Give each plot its SVG, and save it in `folder/figures` in each of `formats`."""
    for plot in (part for section in sections for part in section.parts if isinstance(part, Plot)):
        pictures = {kind: rendered(plot.axes, kind) for kind in dict.fromkeys(("svg", *formats))}
        plot.svg = pictures["svg"][pictures["svg"].index(b"<svg") :].decode()
        stem = "figures/" + re.sub(r"[^a-z0-9_-]+", "-", plot.name.lower())
        for kind in formats:
            try:
                write_bytes(folder / f"{stem}.{kind}", pictures[kind])
                plot.files.append(f"{stem}.{kind}")
            except NotOurs as error:  # a user's file of that name must not cost the page
                log.warning("%s", error)


@cache
def _templates() -> Environment:
    templates = Environment(
        loader=PackageLoader("edgebed.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["counted"] = count
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return templates


def render(template: str, **values: Any) -> str:
    return _templates().get_template(template).render(values)
