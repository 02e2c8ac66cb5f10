"""One run from its first slot to its summary, whichever engine supplies the roles."""

import errno
import gc
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import cache
from pathlib import Path
from time import monotonic
from typing import Any, NamedTuple, Protocol

from edgebed.analysis.tally import Tally
from edgebed.analysis.yardsticks import Yardsticks
from edgebed.engines.interrupts import Interrupts
from edgebed.runs.folder import FORMAT, mark_ended
from edgebed.runs.writer import Writer
from edgebed_channel.faults import Faults
from edgebed_channel.radios.base import Radio
from edgebed_channel.rounds import Rounds
from edgebed_channel.slots.air import Air, Crew
from edgebed_controller.checkpoint import read_checkpoint
from edgebed_core.errors import BadInput, RunFailed, describe

FLUSH_S = 0.5
BLOCK_VALUES = 6_000_000  # of links times power levels; it bounds the memory of the analysis
Progress = Callable[[str, int, int], None]  # job, done, total


class Roles(Crew, Protocol):
    def health(self) -> dict[str, Any]: ...
    def rest(self) -> None: ...
    def play_rounds(self) -> None: ...
    def close(self) -> None: ...


class Result(NamedTuple):
    summary: dict[str, Any]
    curves: dict[str, Any]


class Session:
    """Several seeds can share a session if it only groups and has no folder."""

    def __init__(self, radio: Radio, engine: str, progress: Progress) -> None:
        self.scenario = scenario = radio.scenario
        self._radio, self._engine, self._progress = radio, engine, progress
        self.faults, self._interrupts = Faults(scenario), Interrupts()
        self._tally = Tally(scenario, radio.seeds, radio.capabilities.true_gains) if scenario.grouping.enabled else None
        self.rounds = self._yardsticks = None
        if scenario.offloading.enabled:
            evaluated = cache(radio.uplink_bps)  # the baselines must meet the same rates
            self._uplink_bps = lambda phase, episode: (evaluated if phase == "eval" else radio.uplink_bps)(
                phase, episode
            )
            self.rounds = Rounds(scenario, self._uplink_bps, read_checkpoint(scenario.offloading))
            self._yardsticks = Yardsticks(scenario, self.rounds)
        self._writer: Writer | None = None
        self._roles: Roles | None = None
        self._air: Air | None = None
        self._loop_s = self._analysis_s = 0.0
        self._loop_began: float | None = None

    def run(self, start: Callable[[], Roles], claim_folder: Callable[[], Path | None]) -> list[Result]:
        """Play everything with the roles that `start` returns. However it ends, the folder is left readable."""
        folder = None
        try:
            with self._interrupts, ExitStack() as stack:
                try:
                    with self._interrupts.shielded():
                        if folder := claim_folder():
                            self._writer = stack.enter_context(closing(Writer(folder, self._radio)))
                        self._flush()
                    self._run(start)
                except BaseException as error:
                    self._flush("interrupted", error, final=True)
                    raise
                return self._flush("complete", final=True)
        except OSError as error:
            if folder:
                with suppress(OSError):
                    mark_ended(folder, _reason(error))
            raise RunFailed(_reason(error)) from error

    def _run(self, start: Callable[[], Roles]) -> None:
        self._roles = start()
        try:
            with _rare_collections():
                self._play(self._roles)
        finally:
            with self._interrupts.shielded():
                self._roles.close()
        if self._yardsticks:
            self._flush()
            self._yardsticks.measure(self._uplink_bps)

    def _play(self, roles: Roles) -> None:
        scenario, due = self.scenario, monotonic() + FLUSH_S
        if scenario.grouping.enabled:
            self._air = air = Air(self._radio, roles, self.faults)
            values = len(self._radio.layout.run) * scenario.grouping.candidates * scenario.channel.bands
            most = max(1, BLOCK_VALUES // (values * scenario.grouping.power_levels))
            self._loop_began = monotonic()
            for slot in range(1, scenario.slots + 1):
                air.play()
                if slot == scenario.slots or slot % most == 0 or monotonic() > due:
                    self._flush(last_slot=slot == scenario.slots)
                    due = monotonic() + FLUSH_S
                self._interrupts.deliver()
                roles.rest()
            self._loop_s, self._loop_began = self._looped_s(), None
        while self.rounds and not self.rounds.done:
            roles.play_rounds()
            self._interrupts.deliver()
            if monotonic() > due:
                self._flush()
                due = monotonic() + FLUSH_S

    def _looped_s(self) -> float:
        if self._loop_began is None:
            return self._loop_s
        # On a real-time clock the analysis fills idle time, and so takes none from the slots.
        return monotonic() - self._loop_began - self._analysis_s * (self.scenario.clock.mode == "lockstep")

    def _flush(
        self,
        status: str = "interrupted",
        error: BaseException | None = None,
        final: bool = False,
        last_slot: bool = False,
    ) -> list[Result]:
        """Analyse and record what has been played. Until the end, the folder says that the run was interrupted."""
        results: list[Result] = []
        with self._interrupts.shielded():
            writer, rounds, tally = self._writer, self.rounds, self._tally
            block = self._air.take_block(final or last_slot) if self._air else None
            if block and tally:
                began = monotonic()
                oracle_utility = tally.add(block)
                self._analysis_s += monotonic() - began
                if writer:
                    writer.add_block(block, oracle_utility)
            if rounds:
                rows, rounds.rows = rounds.rows, []
                if writer:
                    writer.add_rounds(rows, rounds)
            if writer or final:
                began = monotonic()
                results = self._results(status, error)
                self._analysis_s += monotonic() - began
            if writer:
                writer.commit(*results[0], rounds, running=not final)
                if final or last_slot or not self._roles:
                    writer.wait()
        if tally:
            self._progress("slots", tally.slots, self.scenario.slots)
        if rounds:
            self._progress("rounds", rounds.played, rounds.total)
        return results

    def _results(self, status: str, error: BaseException | None) -> list[Result]:
        scenario, rounds, yardsticks = self.scenario, self.rounds, self._yardsticks
        slots = self._tally.slots if self._tally else 0
        health = self._roles.health() if self._roles else {"missing": [], "dropped": {}}
        faults = self.faults.listed(slots if self._tally or not rounds else rounds.slot + 1)
        missing = [fault for fault in faults if fault["cause"] in ("kill", "freeze", "cut-off")] + health["missing"]
        if error and not isinstance(error, KeyboardInterrupt):
            status = "failed"
        elif status == "complete" and missing:
            status = "degraded"
        offloading_curves = (
            {"training": yardsticks.training, "episodes": _episodes(rounds)} if rounds and yardsticks else {}
        )
        groupings: Sequence[tuple[Any, Any]] = self._tally.results() if self._tally else [(None, {})]
        return [
            Result(
                {
                    "format": FORMAT,
                    "status": status,
                    "error": _reason(error) if error and status == "failed" else None,
                    "engine": self._engine,
                    "backend": scenario.channel.backend.rpartition("/")[2],
                    "seed": seed,
                    "ues": scenario.network.ues,
                    "nodes": scenario.network.nodes,
                    "slots": slots,
                    "slots_per_s": slots / self._looped_s() if slots else None,
                    "grouping": grouping,
                    "offloading": yardsticks and yardsticks.offloading(),
                    "federated": yardsticks and yardsticks.federated(),
                    "faults": faults,
                    "missing": missing,
                    "dropped": health["dropped"],
                },
                curves | offloading_curves,
            )
            for seed, (grouping, curves) in zip(self._radio.seeds, groupings)
        ]


def _episodes(rounds: Rounds) -> dict[str, list[Any]]:
    """The mean objective of each training episode, thinned to a few hundred points."""
    scores = list(rounds.scores_s["train"].items())
    scores = scores[:: 1 + len(scores) // 500]
    return {"episode": [episode for episode, _ in scores], "delay_s": [total / count for _, (total, count) in scores]}


def _reason(error: BaseException) -> str:
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return "the disk is full; what was written before is intact"
    return str(error) if isinstance(error, RunFailed | BadInput) else describe(error)


@contextmanager
def _rare_collections() -> Iterator[None]:
    """Rows are many small objects, freed by reference counts. Python's default would keep scanning them."""
    thresholds = gc.get_threshold()
    gc.set_threshold(200_000)
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)
