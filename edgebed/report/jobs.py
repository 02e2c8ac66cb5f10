"""Where the pages find what each job has to show.

A job named here has that key in the summary, and two modules in `edgebed/jobs/NAME/`:

- `headlines.py`, which imports no plotting library: `TITLE`, `headlines(summary)`, and for sweeps `ALGORITHM` (the
  scenario key that chooses who decides), `MEASURES` and `CURVES`
- `figures.py`: `figures(run)`, which yields the plots and tables of one run
"""

from importlib import import_module
from typing import Any

from edgebed.report.words import Data

JOBS = ("grouping", "tasks", "offloading", "federated_air")


def jobs_in(summary: Data) -> list[str]:
    return [job for job in JOBS if summary.get(job)]


def headlines_of(job: str) -> Any:
    return import_module(f"edgebed.jobs.{job}.headlines")


def figures_of(job: str) -> Any:
    return import_module(f"edgebed.jobs.{job}.figures")
