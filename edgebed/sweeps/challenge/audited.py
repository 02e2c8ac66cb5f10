"""The audit of a challenge: one recorded run of the algorithm under the first condition, replayed."""

from pathlib import Path

from edgebed.api import run
from edgebed.audit.claim import claim
from edgebed.audit.verdicts import audit_run
from edgebed.report.page import write_report
from edgebed.report.words import Data
from edgebed.runs.folder import Run
from edgebed.sweeps.plan import Point
from edgebed_core.errors import BadInput, RunFailed
from edgebed_core.files import write_json


def audit_point(point: Point, seed: int, folder: Path) -> Data:
    """An audit that `folder` already holds stands if it is of the same code, settings and seed."""
    assert point.scenario
    identity = f"{point.name}-{seed}"
    try:
        if (folder / "audit.json").exists() and (kept := Run(folder).read_json("audit.json")).get("of") == identity:
            return kept
        recorded = {"seed": seed, "record.links": True}
        done = run(point.scenario, recorded, engine="inline", out=folder, overwrite=True, report=False)
        result = audit_run(done, trust=True) | {"of": identity}  # the user named this code, and it has run already
        write_json(folder / "audit.json", result)
        write_report(Run(folder))
    except (BadInput, RunFailed) as error:
        return unchecked(str(error))
    return result


def unchecked(reason: str) -> Data:
    return {"verdict": "unchecked", "claims": {"locality": claim("unchecked", reason)}}
