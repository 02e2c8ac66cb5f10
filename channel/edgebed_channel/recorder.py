"""Write a run's tables as folders of Parquet parts. A part appears whole or not at all."""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from edgebed_channel.ledger import ClientRow
from edgebed_channel.slots.rows import Block
from edgebed_core.arrays import Array
from edgebed_core.files import replacing
from edgebed_core.grouping.game import Game
from edgebed_core.scenario import Scenario

_INT, _REAL, _TEXT, _FLAG = pa.int64(), pa.float64(), pa.string(), pa.bool_()
_LEVELS, _REALS = pa.list_(pa.uint8()), pa.list_(_REAL)


def _schema(ints: str, reals: str = "", **others: pa.DataType) -> pa.Schema:
    return pa.schema(dict.fromkeys(ints.split(), _INT) | dict.fromkeys(reals.split(), _REAL) | others)


SCHEMAS = {
    "slots": _schema("slot ue", "utility cycles energy_j oracle_utility"),
    "links": _schema("slot ue node band", "power_w rate_bps gain mean_gain"),
    "nodes": _schema("slot node", "received_bits computed_bits dropped_bits queued_bits"),
    "rounds": pa.schema(zip(ClientRow._fields, [_TEXT, *[_INT] * 3, _FLAG, _INT, _INT, *[_REAL] * 3, _TEXT])),
    "messages/ticks": _schema("slot ue", restart=_FLAG, answered=_FLAG, level=_LEVELS),
    "messages/scans": _schema("slot ue", node=pa.list_(_INT), mean_gain=_REALS),
    "messages/feedback": _schema("slot ue for_slot", "cycles", level=_LEVELS, rate_bps=_REALS),
}


def create_tables(folder: Path, scenario: Scenario) -> None:
    """Give each table an empty part, so that it opens whenever the run stops."""
    for name, schema in SCHEMAS.items():
        wanted = scenario.feedback.delay == "capacity" if name == "nodes" else scenario.record.links
        if wanted or name in ("slots", "rounds"):
            (folder / f"{name}.parquet").mkdir(parents=True)
            _write(folder, name, 0, pa.Table.from_batches([], schema))


def _write(folder: Path, name: str, part: int, table: pa.Table) -> None:
    # Measured values do not compress, and trying is most of the cost of writing them.
    noisy = {"gain", "rate_bps.list.element", "utility", "cycles", "oracle_utility"}
    leaves = [f"{field.name}.list.element" if pa.types.is_list(field.type) else field.name for field in table.schema]
    with replacing(folder / f"{name}.parquet" / f"{part:08d}.parquet") as draft:
        pq.write_table(
            table,
            draft,
            use_dictionary=[leaf for leaf in leaves if leaf not in noisy and leaf != "rate_bps"],
            compression={leaf: "none" if leaf in noisy else "snappy" for leaf in leaves},
            write_statistics=["slot"],
        )


def _column(values: Array, kind: pa.DataType) -> pa.Array:
    """An Arrow view of the values, with NaN as null. `pa.array` would import pandas, which takes longer than a run."""
    if pa.types.is_list(kind):
        width = int(np.prod(values.shape[1:]))
        offsets = pa.py_buffer(np.arange(len(values) + 1, dtype=np.int32) * width)
        flat = pa.Array.from_buffers(kind.value_type, values.size, [None, pa.py_buffer(np.ascontiguousarray(values))])
        return pa.Array.from_buffers(kind, len(values), [None, offsets], children=[flat])
    if kind == _TEXT:
        texts = [text.encode() for text in values.tolist()]
        offsets = pa.py_buffer(np.cumsum([0, *map(len, texts)], dtype=np.int32))
        return pa.Array.from_buffers(kind, len(texts), [None, offsets, pa.py_buffer(b"".join(texts))])
    if kind == _FLAG:
        return pa.Array.from_buffers(kind, len(values), [None, _bits(values)])
    values = np.ascontiguousarray(values, np.float64 if kind == _REAL else np.int64)
    known = values == values
    return pa.Array.from_buffers(kind, len(values), [None if known.all() else _bits(known), pa.py_buffer(values)])


def _bits(flags: Array) -> pa.Buffer:
    return pa.py_buffer(np.packbits(flags, bitorder="little"))


class Recorder:
    """Records a single run, so a block's entities are its UEs. `later` is handed each write, to do in order."""

    def __init__(self, folder: Path, scenario: Scenario, later: Callable[[Callable[[], None]], None]) -> None:
        self._later = later
        self._folder, self._scenario, self._game = folder, scenario, Game.of(scenario)
        self._parts = dict.fromkeys(SCHEMAS, 0)

    def _append(self, name: str, columns: Mapping[str, Array]) -> None:
        schema = SCHEMAS[name]
        arrays = [_column(columns[field.name], field.type) for field in schema]
        if len(arrays[0]):
            table = pa.Table.from_arrays(arrays, schema=schema)
            self._later(partial(_write, self._folder, name, self._parts[name], table))
            self._parts[name] += 1

    def _append_grid(self, name: str, keep: Array | None = None, **columns: Any) -> None:
        """Append columns that broadcast against each other, where `keep` holds."""
        grids = np.broadcast_arrays(*columns.values())
        whole = keep is None or keep.all()
        self._append(name, {key: (grid if whole else grid[keep]).ravel() for key, grid in zip(columns, grids)})

    def add_block(self, block: Block, oracle_utility: Array | float) -> None:
        """`slots` is written last: every slot in it is in the other tables too."""
        game, slot, ue = self._game, block.slots[:, None], np.arange(self._scenario.network.ues)
        if self._scenario.record.links:
            self._append_grid(
                "links",
                block.node >= 0,
                slot=slot[..., None, None],
                ue=ue[:, None, None],
                node=block.node[..., None],
                band=np.arange(game.bands),
                power_w=game.power_w.take(block.level),
                rate_bps=np.where(block.level, block.rate_bps, 0.0),
                gain=block.gain,
                mean_gain=block.mean_gain[..., None],
            )
            self._add_messages(block)
        if block.rows[0].queues is not None:
            bits = np.array([row.queues for row in block.rows]).transpose(2, 0, 1)
            amounts = dict(zip(SCHEMAS["nodes"].names[2:], bits))
            self._append_grid("nodes", slot=slot, node=np.arange(bits.shape[2]), **amounts)
        energy_j = game.energy_j(block.level)
        utility = game.utility(block.cycles, energy_j)
        self._append_grid(
            "slots",
            slot=slot,
            ue=ue,
            utility=utility,
            cycles=block.cycles,
            energy_j=energy_j,
            oracle_utility=oracle_utility,
        )

    def _add_messages(self, block: Block) -> None:
        """Everything that each UE received and answered, for the audit to replay."""
        ues = self._scenario.network.ues
        awake = ~block.mask("asleep", ues)
        at, ue = np.nonzero(awake)
        decided = (
            np.array([row.decided for row in block.rows]) if any(row.off_air for row in block.rows) else block.level
        )
        ticks = {"restart": block.mask("restarted", ues), "answered": ~block.mask("mute", ues), "level": decided}
        self._append("messages/ticks", {"slot": block.slots[at], "ue": ue} | {k: v[awake] for k, v in ticks.items()})

        scanned = np.zeros_like(awake)
        for flags, row in zip(scanned, block.rows):
            if row.scanned is not None:
                flags[:] = row.scanned
        at, ue = np.nonzero(scanned & awake)
        scans = {"node": block.node[at, ue], "mean_gain": block.mean_gain[at, ue]}
        self._append("messages/scans", {"slot": block.slots[at], "ue": ue} | scans)

        items = [(row.tick.slot, item) for row in block.rows for item in row.tick.feedback]
        if items:
            everyone = np.arange(ues)
            sizes = [len(item.cycles) for _, item in items]
            slot = np.repeat([slot for slot, _ in items], sizes)
            for_slot = slot - 1
            if late := [item.slot for _, item in items if item.slot is not None]:
                for_slot[np.repeat([item.slot is not None for _, item in items], sizes)] = np.concatenate(late)
            ue = np.concatenate([everyone if item.rows is None else item.rows for _, item in items])
            columns = {"slot": slot, "ue": ue, "for_slot": for_slot}
            for name in ("cycles", "level", "rate_bps"):
                columns[name] = np.concatenate([getattr(item, name) for _, item in items])
            if not awake.all():
                columns = {name: values[awake[slot - block.slots[0], ue]] for name, values in columns.items()}
            self._append("messages/feedback", columns)

    def add_rounds(self, rows: list[ClientRow]) -> None:
        self._append("rounds", {name: np.array(values) for name, values in zip(ClientRow._fields, zip(*rows))})
