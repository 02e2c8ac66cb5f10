"""One run from its first slot to its summary, whichever engine supplies the roles."""

import errno
import gc
import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from time import monotonic
from typing import Any, Protocol

from edgebed.engines.interrupts import Interrupts
from edgebed.jobs.base import Job, Result, Setup
from edgebed.jobs.logged import LoggedCurves
from edgebed.jobs.registry import make_jobs
from edgebed.runs.folder import FORMAT, mark_ended
from edgebed.runs.layout import survey
from edgebed.runs.writer import Writer
from edgebed_channel.faults import ABSENCES, Health
from edgebed_channel.radios.base import Radio
from edgebed_core.errors import BadInput, RunFailed, describe

FLUSH_S = 0.5
LONGEST_FLUSH_S = 2.0
Progress = Callable[[str, int, int], None]  # what is counted, done, total
log = logging.getLogger(__name__)


class Engine(Protocol):
    """It moves messages. That is all that differs between the engines."""

    def play(self) -> Iterator[None]:
        """Carry out the jobs' steps, yielding between slots or rounds."""

    def close(self) -> None: ...


class Session:
    """Several seeds can share a session if its jobs allow that and it has no folder."""

    def __init__(self, radio: Radio, engine: str, progress: Progress, health: Health | None = None) -> None:
        self._radio, self._scenario, self._engine, self._progress = radio, radio.scenario, engine, progress
        self._setup, self._interrupts = Setup(radio, health=health or Health()), Interrupts()
        self._logged = LoggedCurves(radio.scenario.slots, len(radio.seeds))
        self._layouts = [survey(radio.scenario, seed) for seed in radio.seeds]
        self._jobs: list[Job] = []
        self._writer: Writer | None = None
        self._began = self._slots_ended = self._analysis_s = 0.0

    def run(self, start: Callable[[Sequence[Job]], Engine], claim_folder: Callable[[], Path | None]) -> list[Result]:
        """Play everything on the engine that `start` returns. However it ends, the folder is left readable."""
        folder = None
        self._jobs = make_jobs(self._setup)
        try:
            with self._interrupts, ExitStack() as stack:
                try:
                    with self._interrupts.shielded():
                        if folder := claim_folder():
                            self._writer = stack.enter_context(closing(Writer(folder, self._radio, self._jobs)))
                        self._flush(wait=True)
                    self._play(start(self._jobs))
                    for job in self._jobs:
                        job.measure()
                except BaseException as error:
                    self._flush("interrupted", error, final=True)
                    raise
                return self._flush("complete", final=True)
        except OSError as error:
            if folder:
                with suppress(OSError):
                    mark_ended(folder, _reason(error))
            raise RunFailed(_reason(error)) from error

    def _play(self, engine: Engine) -> None:
        log.info("playing %s on the %s engine", " and ".join(self._scenario.jobs), self._engine)
        first = self._jobs[0]
        self._began = flushed = monotonic()
        try:
            with _rare_collections():
                for _ in engine.play():
                    slots_over = first.clock == "slot" and first.slots < first.slot == self._scenario.slots
                    if slots_over or first.full or self._flush_is_due(flushed):
                        self._flush(wait=slots_over)
                        flushed = monotonic()
                    if slots_over:
                        self._slots_ended = flushed
                    self._interrupts.deliver()
        finally:
            with self._interrupts.shielded():
                engine.close()
        if not (len(self._jobs) == 1 and self._slots_ended):
            self._flush()

    def _flush_is_due(self, flushed: float) -> bool:
        """A flush writes dozens of files, so they get rarer as the run ages. On a real-time clock they stay small."""
        waited_s, age_s = monotonic() - flushed, flushed - self._began
        if waited_s <= FLUSH_S:
            return False
        return self._scenario.clock.mode == "real-time" or waited_s > min(age_s / 4, LONGEST_FLUSH_S)

    def _flush(
        self, status: str = "interrupted", error: BaseException | None = None, final: bool = False, wait: bool = False
    ) -> list[Result]:
        """Analyse and record what has been played. Until the end, the folder says that the run was interrupted."""
        with self._interrupts.shielded():
            with self._analysing():
                logged = [entry for job in self._jobs for entry in job.router.take_logged()]
                self._logged.add(logged)
                for job in self._jobs:
                    job.analyse(final)
                results = self._results(status, error) if self._writer or final else []
            if self._writer:
                self._writer.commit(results[0], logged, running=not final)
                if final or wait:
                    self._writer.wait()
        for job in self._jobs:
            self._progress(*job.progress())
        return results

    @contextmanager
    def _analysing(self) -> Iterator[None]:
        """On a real-time clock the analysis fills idle time, and so takes none from the slots."""
        began = monotonic()
        yield
        if self._began and not self._slots_ended and self._scenario.clock.mode == "lockstep":
            self._analysis_s += monotonic() - began

    def _results(self, status: str, error: BaseException | None) -> list[Result]:
        scenario, health, first = self._scenario, self._setup.health, self._jobs[0]
        faults = first.schedule.listed(max(job.slots_reached for job in self._jobs))
        missing = [fault for fault in faults if fault["cause"] in ABSENCES] + health.absences
        if error and not isinstance(error, KeyboardInterrupt):
            status = "failed"
        elif status == "complete" and (missing or health.late):
            status = "degraded"
        looped_s = (self._slots_ended or monotonic()) - self._began - self._analysis_s
        results = []
        for run, (seed, *own) in enumerate(zip(self._radio.seeds, *(job.results() for job in self._jobs))):
            summary: dict[str, Any] = {
                "format": FORMAT,
                "status": status,
                "error": _reason(error) if error and status == "failed" else None,
                "engine": self._engine,
                "backend": scenario.channel.backend.rpartition("/")[2],
                "seed": seed,
                "ues": scenario.network.ues,
                "nodes": scenario.network.nodes,
                "layout": self._layouts[run],
                "slots": first.slots,
                "slots_per_s": first.slots / looped_s if first.slots else None,
                **dict.fromkeys(("grouping", "tasks", "offloading", "federated")),
                "faults": faults,
                "missing": missing,
                "late": dict(health.late),
                "dropped": dict(+health.dropped),
            }
            curves: dict[str, Any] = {}
            for result in (*own, self._logged.result(run)):
                summary |= result.summary
                curves |= result.curves
            results.append(Result(summary, curves))
        return results


def _reason(error: BaseException) -> str:
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return "the disk is full; what was written before is intact"
    return str(error) if isinstance(error, RunFailed | BadInput) else describe(error)


@contextmanager
def _rare_collections() -> Iterator[None]:
    """Messages are many small objects, freed by reference counts. Python's default would keep scanning them."""
    thresholds = gc.get_threshold()
    gc.set_threshold(200_000)
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)
