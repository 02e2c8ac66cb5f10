"""All of a run's claims, each with its verdict."""

from pathlib import Path
from typing import Any

from edgebed.audit.claim import Claim, claim
from edgebed.audit.equilibrium import equilibrium
from edgebed.audit.information import information, round_traffic
from edgebed.audit.locality import independence, locality
from edgebed.audit.records import Records, read_columns
from edgebed.runs.folder import Run
from edgebed_core.errors import BadInput
from edgebed_core.scenario.base import LEARNERS


def audit_run(run: Run | str | Path, trust: bool = False) -> dict[str, Any]:
    """`trust` allows the run's own learners to be imported, which runs their code. Nothing is written."""
    run = run if isinstance(run, Run) else Run(run)
    claims = _claims(run, trust)
    verdicts = {each["verdict"] for each in claims.values()}
    return {"format": 1, "verdict": next((v for v in ("fail", "unchecked") if v in verdicts), "pass"), "claims": claims}


def _claims(run: Run, trust: bool) -> dict[str, Claim]:
    scenario = run.scenario
    if not scenario.grouping.enabled:
        return {
            "information": claim(
                "measured", "no UE grouped, and offloading is centralized by design", *round_traffic(run)
            )
        }
    if not scenario.record.links:
        raise BadInput(f"{run.path} was run with record.links = false, so it lacks the messages that an audit replays")
    if not run.summary["slots"]:
        raise BadInput(f"{run.path} has no slots to audit")
    records, links = Records(run), read_columns(run, "links")
    plugins = [name for name in dict.fromkeys(scenario.grouping.learners) if name not in LEARNERS]
    if scenario.privileged:
        name = scenario.learner_of(0)
        why = f"{name} is privileged: it decides from what other UEs have or do, and cannot run from its own messages"
        local = claim("fail", f"every UE, {why}", culprits={f"ue-{ue}": why for ue in range(scenario.network.ues)})
    elif plugins and not trust:
        local = claim("unchecked", f"replaying would run {', '.join(plugins)}; if you trust that code, pass --trust")
    else:
        local = locality(run, records)
    return {
        "locality": local,
        "information": information(run, records, links, local.pop("tick_bytes", None)),
        "independence": independence(run, records, local["verdict"] == "pass"),
        "equilibrium": equilibrium(run, records, links),
    }
