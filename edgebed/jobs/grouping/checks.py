"""Refuse a grouping job that cannot run as asked. Stored runs are not held to this, so that they always open."""

from edgebed_core.ends import ends_of
from edgebed_core.errors import BadInput
from edgebed_core.plugins import load_plugin
from edgebed_core.scenario import Scenario
from edgebed_core.scenario.learners import BUILT_IN_LEARNERS, Traits, traits_of


def check_grouping(scenario: Scenario) -> None:
    """This loads the plug-in learners, and so runs the user's code."""
    grouping = scenario.grouping
    if not grouping.enabled:
        return
    if grouping.transmit_s > grouping.slot_s:
        raise BadInput(
            f"grouping.transmit_s, the time on the air, is {grouping.transmit_s:g} s, which does not fit in a "
            f"slot_s of {grouping.slot_s:g} s; set transmit_s to {grouping.slot_s:g} or less"
        )
    if len(set(grouping.budgets_w)) > 1 and ends_of(scenario.channel.backend):
        raise BadInput(f"the UEs of the backend {scenario.channel.backend} set their own power; give one max_power_w")
    for name in dict.fromkeys(grouping.learners):
        if name not in BUILT_IN_LEARNERS:
            _check_plugin(name, scenario)
        elif traits_of(name).foresees_gains:
            _check_foresight(name, scenario)


def _check_plugin(name: str, scenario: Scenario) -> None:
    plugin = load_plugin(name, "learners")
    for method in ("act", "learn"):
        if not hasattr(plugin, method):
            raise BadInput(f"{name} has no method {method}")
    if reason := scenario.grouping.why_unfit(Traits.declared_by(plugin), scenario):
        raise BadInput(f"{name} {reason}")


def _check_foresight(name: str, scenario: Scenario) -> None:
    from edgebed.jobs.grouping.oracle import why_none

    if not scenario.channel.emulated:
        raise BadInput(f"{name} must know the gains beforehand, which only the emulator and trace backends allow")
    if reason := why_none(scenario):
        raise BadInput(f"{name} plays as the oracle does, and {reason}")
