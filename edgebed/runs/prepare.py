"""Refuse what cannot run, before anything starts."""

import os
from pathlib import Path
from typing import Any

from edgebed.jobs.grouping.checks import check_grouping
from edgebed.runs.settle import settle
from edgebed_core.errors import BadInput, require
from edgebed_core.plugins import load_plugin
from edgebed_core.scenario import Scenario
from edgebed_core.scenario.base import POLICIES

ENGINES = ("processes", "inline")
MAX_PROCESSES = 1000


def check_engine(scenario: Scenario, engine: str) -> None:
    if engine not in ENGINES:
        raise BadInput(f"the engine is {' or '.join(ENGINES)}, not {engine!r}")
    if scenario.privileged and engine != "inline":
        raise BadInput(
            f"{scenario.learner_of(0)} is privileged: it sees other UEs, so it runs only with --engine inline"
        )
    if engine == "processes" and len(scenario.roles) > MAX_PROCESSES:
        raise BadInput(
            f"this needs {len(scenario.roles)} processes, and the limit is {MAX_PROCESSES}; use --engine inline"
        )


def check_parts(scenario: Scenario) -> None:
    """Load the plug-ins and data that the roles will need. This runs the user's code."""
    settings = scenario.offloading
    check_grouping(scenario)
    parts = [(settings.policy, "policies", ["decide"])] * settings.enabled
    for name, kind, methods in parts:
        plugin = name not in POLICIES and load_plugin(name, kind)
        if plugin and (lacking := [method for method in methods if not hasattr(plugin, method)]):
            raise BadInput(f"{name} has no method {lacking[0]}")
    if settings.enabled and settings.checkpoint:
        from edgebed_controller.checkpoint import read_checkpoint

        read_checkpoint(settings)
    if scenario.federated.enabled and not scenario.federated.data_file:
        require("sklearn", "digits")
    if scenario.federated.enabled and (scenario.federated.data_file or scenario.federated.model):
        from edgebed_core.offloading.training import Shard
        from edgebed_core.settings import training_settings

        Shard(training_settings(scenario), 0)


def prepare(scenario: Scenario, engine: str) -> Scenario:
    scenario = settle(scenario)
    check_engine(scenario, engine)
    check_parts(scenario)
    return scenario


def as_scenario(source: Scenario | str | os.PathLike[str] | None, overrides: dict[str, Any] | None) -> Scenario:
    if isinstance(source, Scenario):
        return source.replace(overrides or {})
    return Scenario.load(source if source is None or isinstance(source, str) else Path(source), overrides)
