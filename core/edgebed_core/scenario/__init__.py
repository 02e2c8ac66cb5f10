"""Scenarios: every setting of a run, read from TOML and validated. Nothing here runs a plug-in."""

from edgebed_core.scenario.whole import Scenario

__all__ = ["Scenario"]
