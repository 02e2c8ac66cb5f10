"""Checks for the authors of plug-ins. Each returns what it checked, with None or the problem that it found."""

import tempfile
from collections.abc import Callable
from contextlib import closing
from functools import partial
from typing import Any

import numpy as np

from edgebed.api import run
from edgebed.audit.verdicts import Audit
from edgebed.conformance_ends import EndsCheck
from edgebed.jobs.tasks import conformance as tasks
from edgebed.runs.prepare import prepare
from edgebed_channel.radios import open_radio
from edgebed_channel.radios.emulator import link_quality, receivers, reported_bps
from edgebed_core.ends import ends_of
from edgebed_core.errors import RunFailed
from edgebed_core.scenario import Scenario

_SMALL = {"slots": 120, "network.ues": 4, "network.nodes": 6, "offloading.enabled": False}
_SITUATIONS: dict[str, dict[str, Any]] = {
    "the default game": {},
    "several bands": {"channel.bands": 2},
    "larger groups": {"grouping.group_size": 3, "grouping.power_levels": 6},
    "fewer candidates than the group size": {"network.nodes": 1},
    "late and lost feedback": {"feedback.delay": "exponential", "feedback.loss": 0.2},
    "candidates that change": {
        "network.speed_mps": 15,
        "network.nodes": 12,
        "network.mean_present_slots": 40,
        "network.mean_absent_slots": 10,
    },
    "a dead node": {"faults": [{"kind": "kill", "role": "node-0", "slot": 30}]},
    "a restart": {"faults": [{"kind": "restart", "role": "ue-0", "slot": 30}]},
}
TRIAL_SLOTS = 100


def _outcome(check: Callable[[], str | None]) -> str | None:
    try:
        return check()
    except RunFailed as error:
        return str(error)


def _in_each(
    situations: dict[str, dict[str, Any]], scenario: str | None, small: dict[str, Any], own: dict[str, Any]
) -> dict[str, str | None]:
    def check(situation: dict[str, Any]) -> str | None:
        with tempfile.TemporaryDirectory() as folder:
            done = run(scenario, small | situation | own, engine="inline", out=folder, report=False)
            verdict = Audit(done, trust=True).locality(examine=False)
            return None if verdict["verdict"] == "pass" else verdict["evidence"][0]

    return {name: _outcome(partial(check, situation)) for name, situation in situations.items()}


def check_learner(learner: str, overrides: dict[str, Any] | None = None) -> dict[str, str | None]:
    """In each situation, its actions must be legal, and the same when each UE is replayed alone."""
    return _in_each(_SITUATIONS, None, _SMALL, (overrides or {}) | {"grouping.learner": learner})


def check_task_policy(policy: str, overrides: dict[str, Any] | None = None) -> dict[str, str | None]:
    """In each situation, its places must be legal, and the same when each UE is replayed alone."""
    return _in_each(tasks.SITUATIONS, "tasks", tasks.SMALL, (overrides or {}) | {"tasks.policy": policy})


def check_radio(backend: str, overrides: dict[str, Any] | None = None) -> dict[str, str | None]:
    """Its reports must be well formed, and behave as radios do."""
    one_link = {
        "network.ues": 2,
        "network.nodes": 2,
        "network.area_m": 100,
        "grouping.group_size": 1,
        "grouping.power_levels": 1,
    }
    settings = _SMALL | one_link | (overrides or {}) | {"channel.backend": backend}
    scenario = prepare(Scenario.load(None, settings), "inline")
    results: dict[str, str | None] = {}
    if ends := ends_of(scenario.channel.backend):
        results |= {name: _outcome(check) for name, check in EndsCheck(ends, scenario).checks().items()}
        scenario = scenario.replace({"slots": 3})  # they take real time
    else:
        results["its scans and reports are well formed"] = _outcome(partial(_probe, scenario, results))

    def whole_run() -> None:
        with tempfile.TemporaryDirectory() as folder:
            run(scenario, engine="inline", out=folder, report=False)

    return results | {"it carries a run": _outcome(whole_run)}


def _probe(scenario: Scenario, results: dict[str, str | None]) -> str | None:
    """UE 0 sends weakly, then at full power, then at full power beside UE 1."""
    full_w, ues = min(scenario.grouping.budgets_w), scenario.network.ues
    with closing(open_radio(scenario, [scenario.seed])) as radio:
        gain = np.nan_to_num(radio.scan(0))
        if not gain[0].any():
            return "UE 0 hears no node in its scan"
        node = np.full((ues, scenario.grouping.candidates), -1)
        node[:2, 0] = gain[:2].min(0).argmax()
        power_w = np.zeros((3, *node.shape, scenario.channel.bands))
        power_w[:, 0, 0, 0], power_w[2, 1:2, 0, 0] = (full_w / 10, full_w, full_w), full_w
        reports = [
            report for slot in range(3 * TRIAL_SLOTS) for report in radio.transmit(slot, node, power_w[slot % 3])
        ]
        offers = radio.capabilities
    rates = [
        [r.rate_bps[0, 0, 0] for r in reports if r.slot % 3 == trial and r.rate_bps[0, 0, 0] >= 0] for trial in range(3)
    ]
    if not all(rates):
        return f"it measured nothing in {3 * TRIAL_SLOTS} slots"
    weak, strong, shared = map(np.mean, rates)
    if offers.power_control:
        results["more power gives more rate"] = (
            None if strong > weak else f"{weak:.4g} bit/s at a tenth of the power, {strong:.4g} at all of it"
        )
    results["interference takes rate away"] = (
        None if shared < strong else f"{strong:.4g} bit/s alone, {shared:.4g} beside another UE"
    )
    if offers.true_gains:
        receiver, errors = receivers(node, np.zeros(ues, int), scenario.network.nodes, scenario.channel.bands), []
        for report in reports:
            assert report.gain is not None
            sent_w = power_w[report.slot % 3]
            expected = reported_bps(
                scenario, link_quality(report.gain, sent_w, receiver, scenario.channel.noise_w), sent_w
            )
            errors.append(report.rate_bps[:2, 0, 0] / expected[:2, 0, 0] - 1)
        worst = float(np.abs(np.nanmedian(errors, 0)).max())
        results["its rates and pilots follow from its gains"] = (
            None if worst < 0.05 else f"they are {worst:.0%} from Eq. 3, which the oracle uses"
        )
    return None
