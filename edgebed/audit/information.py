"""Information: what reached each role, whether all of it was its own, and what it was told of the whole network."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.dataset as ds

from edgebed.audit.budget import budget
from edgebed.audit.claim import Claim, Findings, claim, spoken
from edgebed.audit.links import Links
from edgebed.audit.notes import check_notes
from edgebed.audit.players import Source
from edgebed.audit.records import Records
from edgebed.jobs.registry import job_parts
from edgebed.runs.folder import Run
from edgebed_core.messages import Scan
from edgebed_core.roles import Part
from edgebed_core.scenario.lifecycle import SECTIONS

GUESSABLE_SEED = 2**48


def information(
    run: Run, journals: Mapping[str, Records], links: Links, sources: Sequence[Source], checked: Findings
) -> Claim:
    """`checked` is what the jobs have found of their own messages."""
    notes, traffic = check_notes(run, journals)
    faults = [*checked.faults, *notes.faults, *_foreknowledge(links, sources)]
    told = told_of_the_whole(run, list(journals))
    lines = [
        f"each {spoken(kind)} was told of the whole network: {', '.join(facts)}"
        if facts
        else f"no {spoken(kind)}'s settings change with the number of UEs or nodes"
        for kind, facts in told.items()
    ]
    macro = run.scenario.network.nodes
    scans = [records.received[Scan].message for records in journals.values() if Scan in records.received]
    if knowing := {ue for scan in scans for ue in scan.receiver[(scan.node == macro).any(1)].tolist()}:
        lines.append(f"{len(knowing)} of the UEs heard the macro station, whose number is that of the other nodes")
    not_checked = checked.not_checked.copy()
    for section in SECTIONS:
        if getattr(run.scenario, section).checkpoint:
            not_checked.append(f"the states in {section}.checkpoint are taken as given, however they were trained")
    if run.scenario.seed < GUESSABLE_SEED:
        not_checked.append(
            f"the seed, {run.scenario.seed}, is small enough for a role to guess, and all fading follows from it"
        )
    used, figures = budget(run, journals, links)
    evidence = (*faults, *checked.evidence, *notes.evidence, *used, *lines)
    figures |= {"traffic": traffic, "whole_network": told}
    return claim("fail" if faults else "pass", *evidence, not_checked=not_checked, **figures)


def told_of_the_whole(run: Run, jobs: Sequence[str]) -> dict[str, list[str]]:
    """By kind of role, each setting that would be another if the network had one more UE or node."""
    scenario, network = run.scenario, run.scenario.network

    def settings(**counts: int) -> dict[tuple[str, str, int], dict[str, Any]]:
        grown = scenario.model_copy(update={"network": network.model_copy(update=counts)})
        parts = job_parts(grown, [scenario.seed])
        return {
            (job, part.kind, part.indices[0]): dict(_flat(part.settings.model_dump()))
            for job in jobs
            for part in filter(is_replayed, parts[job])
        }

    own = settings()
    told: dict[str, dict[str, None]] = defaultdict(dict)
    for what, other in (("UEs", settings(ues=network.ues + 1)), ("nodes", settings(nodes=network.nodes + 1))):
        for key, values in own.items():
            differing = {name: value for name, value in values.items() if other.get(key, values).get(name) != value}
            facts = (f"{name} = {_short(value)} follows the number of {what}" for name, value in differing.items())
            told[key[1]].update(dict.fromkeys(facts))
    return {kind: list(facts) for kind, facts in told.items()}


def is_replayed(part: Part) -> bool:
    return part.decentralized and not part.together


def _short(value: Any) -> str:
    return f"{value:.4g}" if isinstance(value, float) else repr(value)[:60]


def _flat(settings: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in settings.items():
        if isinstance(value, dict):
            yield from _flat(value, f"{prefix}{name}.")
        elif value == value:  # NaN differs from itself
            yield f"{prefix}{name}", value


def _foreknowledge(links: Links, sources: Sequence[Source]) -> Iterator[str]:
    """An earlier run of the same seed is no fair input, even if it is declared."""
    faded = links.gain[(links.gain > 0) & (links.gain != links.mean_gain)]
    for source in sources:
        for path in source.inputs:
            if count := np.isin(faded, _gains_in(path)).sum():
                yield f"{source.label} was given {path}, which holds {count:,} of this run's true gains"


def _gains_in(path: Path) -> Any:
    if path.suffix == ".parquet":
        with suppress(OSError, ValueError):  # it has no such column
            return ds.dataset(path).to_table(["gain"])["gain"].cast("float64").to_numpy()
    return []
