"""The plot of a run of rounds over the air."""

from collections.abc import Iterator

from edgebed.jobs.offloading.figures import accuracy_plot
from edgebed.report.parts import Plot
from edgebed.runs.folder import Run


def figures(run: Run) -> Iterator[Plot]:
    if any((histories := run.overview["curves"]["training"]).values()):
        yield accuracy_plot(histories)
