"""Progress on standard error: bars in a terminal, and a line now and then in a log."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import monotonic
from typing import Any

LINE_EVERY_S = 5.0


@contextmanager
def progress_bars(shown: bool) -> Iterator[Callable[[str, int, int], None]]:
    """Yield `show(job, done, total)`."""
    if shown and sys.stderr.isatty():
        from rich.console import Console
        from rich.progress import MofNCompleteColumn, Progress

        tasks: dict[str, Any] = {}
        columns = (*Progress.get_default_columns(), MofNCompleteColumn())
        with Progress(*columns, console=Console(stderr=True), refresh_per_second=2, redirect_stdout=False) as bars:

            def bar(job: str, done: int, total: int) -> None:
                if job not in tasks:
                    tasks[job] = bars.add_task(job)
                bars.update(tasks[job], completed=done, total=total)

            yield bar
        return

    printed: dict[str, tuple[float, int]] = {}

    def line(job: str, done: int, total: int) -> None:
        when, before = printed.setdefault(job, (monotonic(), 0))
        if shown and done != before and (done == total or monotonic() - when > LINE_EVERY_S):
            print(f"{job}: {done} of {total} ({done / total:.0%})", file=sys.stderr, flush=True)
            printed[job] = monotonic(), done

    yield line
