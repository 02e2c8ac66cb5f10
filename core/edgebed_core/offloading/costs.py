"""What a round costs in time and energy (Eq. 1 to 8). The arguments are numbers or arrays."""

from collections.abc import Sequence
from typing import Any

from edgebed_core.scenario.offloading import Offloading


def unit_rate_bps(settings: Offloading, band_rate_bps: Any) -> Any:
    """Eq. 1 for one unit, given the link model's rate on the whole band."""
    return band_rate_bps / settings.bandwidth_units


def upload_s(bits: Any, unit_rate_bps: Any, units: Any = 1) -> Any:
    """Eq. 2."""
    return bits / unit_rate_bps / units


def upload_j(settings: Offloading, upload_s: Any) -> Any:
    """Eq. 3."""
    return upload_s * settings.power_w


def server_s(settings: Offloading, cycles: Any, units: Any = 1) -> Any:
    """Eq. 4."""
    return cycles * settings.cpu_units / settings.server_cpu_hz / units


def local_s(cycles: Any, cpu_hz: Any) -> Any:
    """Eq. 5."""
    return cycles / cpu_hz


def local_j(settings: Offloading, cycles: Any, cpu_hz: Any) -> Any:
    """Eq. 6."""
    return settings.capacitance * cpu_hz * cpu_hz * cycles


def deadline_s(settings: Offloading, slowest_local_s: float) -> float:
    return settings.deadline_s or 10 * slowest_local_s


def budget_problem(settings: Offloading, bandwidth_units: Sequence[int], cpu_units: Sequence[int]) -> str | None:
    """What makes a decision illegal (Eq. 9b, 9c), if anything."""
    if not len(bandwidth_units) == len(cpu_units) == settings.clients:
        return f"it must give units for each of the {settings.clients} clients"
    if min(*bandwidth_units, *cpu_units) < 0:
        return "units cannot be negative"
    if sum(bandwidth_units) > settings.bandwidth_units:
        return f"it gives out {sum(bandwidth_units)} of {settings.bandwidth_units} bandwidth units"
    if sum(cpu_units) > settings.cpu_units:
        return f"it gives out {sum(cpu_units)} of {settings.cpu_units} CPU units"
    if list(map(bool, bandwidth_units)) != list(map(bool, cpu_units)):
        return "a client that offloads needs both bandwidth and CPU"
    return None


def objective_s(settings: Offloading, delays_s: list[float]) -> float:
    """A round's score: Eq. 12's max, or Eq. 9a's sum."""
    return max(delays_s, default=0.0) if settings.objective == "max" else sum(delays_s)
