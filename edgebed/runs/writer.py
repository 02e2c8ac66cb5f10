"""Keep a run folder up to date while the run goes on."""

import platform
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache, partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from edgebed_channel.ledger import ClientRow
from edgebed_channel.radios.base import Radio
from edgebed_channel.recorder import Recorder, create_tables
from edgebed_channel.rounds import Rounds
from edgebed_channel.slots.rows import Block, Row
from edgebed_core.arrays import Array
from edgebed_core.files import as_json, write_bytes
from edgebed_core.wire import codec

RECENT = 100  # slots from which the map and the load are drawn
RESERVE_BYTES = 500_000  # given back when the disk fills, so that the summary can say so


def _do_all(writes: list[Callable[[], Any]]) -> None:
    for write in writes:
        write()


@cache
def versions() -> dict[str, Any]:
    libraries = {name: version(name) for name in ("edgebed", "numpy", "torch", "pyzmq", "msgpack", "pydantic")}
    return libraries | {"python": platform.python_version(), "protocol": codec.VERSION}


class Writer:
    """A thread writes the files in order while the slots go on. The summary is last, so it never claims too much."""

    def __init__(self, folder: Path, radio: Radio) -> None:
        self._folder, self._radio = folder, radio
        self._writes: list[Callable[[], Any]] = []
        self._thread = ThreadPoolExecutor(1)
        self._writing: Future[None] | None = None
        self._recorder = Recorder(folder, radio.scenario, self._writes.append)
        self._recent: deque[Row] = deque(maxlen=RECENT)
        self._saved: dict[str, bytes] = {}
        create_tables(folder, radio.scenario)
        (folder / ".reserve").write_bytes(bytes(RESERVE_BYTES))

    def add_block(self, block: Block, oracle_utility: Array | float) -> None:
        self._recorder.add_block(block, oracle_utility)
        self._recent.extend(block.rows[-RECENT:])

    def add_rounds(self, rows: list[ClientRow], rounds: Rounds) -> None:
        if rows:
            self._recorder.add_rounds(rows)
        for name, data in (("checkpoint", rounds.checkpoint), ("model", rounds.weights)):
            if data and data is not self._saved.get(name):
                self._writes.append(partial(write_bytes, self._folder / f"{name}.safetensors", data))
                self._saved[name] = data

    def commit(self, summary: dict[str, Any], curves: dict[str, Any], rounds: Rounds | None, running: bool) -> None:
        """Write what was added, then the overview and summary, from which the report and the live page are drawn."""
        layout, scenario = self._radio.layout, self._radio.scenario
        overview = {
            "running": running,
            "updated": time.time(),
            "roles": scenario.roles,
            "ue_m": layout.ue_m.round(2).tolist(),
            "node_m": layout.node_m[0].round(2).tolist(),
            **self._groups(),
            "curves": curves,
            "decision": [row._asdict() for row in rounds.latest] if rounds else [],
            "round_roles": rounds.roles if rounds else [],
            "episodes_per_slot": rounds.total / scenario.offloading.rounds / scenario.slots if rounds else 0,
            "round_bytes": rounds.received if rounds else {},
        }
        for name, data in (
            ("overview", as_json(overview, None)),
            ("summary", as_json(summary | {"versions": versions()})),
        ):
            self._writes.append(partial(write_bytes, self._folder / f"{name}.json", data))
        self.wait()
        self._writing = self._thread.submit(_do_all, self._writes.copy())
        self._writes.clear()

    def wait(self) -> None:
        """Raise any error of the last commit. After one, nothing more is written."""
        if self._writing:
            self._writing.result()

    def close(self) -> None:
        self._thread.shutdown()
        (self._folder / ".reserve").unlink(missing_ok=True)

    def _groups(self) -> dict[str, Any]:
        """The nodes that each UE has lately used most, and each node's mean load."""
        if not self._recent:
            return {"links": [], "load_bps": []}
        block = Block(list(self._recent))
        used, node = block.level.max(3) > 0, block.node[-1]
        rank = (-(used & (block.node == node)).sum(0)).argsort(1, kind="stable").argsort(1)
        ue, column = np.nonzero((rank < used[-1].sum(1)[:, None]) & (node >= 0))
        rates = np.nan_to_num(np.where(block.level, block.rate_bps, 0)).sum(3)
        load = np.bincount(block.node[used], rates[used], self._radio.scenario.network.nodes + 1) / len(used)
        return {"links": np.stack([ue, node[ue, column]], 1).tolist(), "load_bps": load.round().tolist()}
