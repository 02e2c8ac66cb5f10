"""The figures of rounds over the air, in words."""

from collections.abc import Iterator

from edgebed.jobs.offloading.headlines import federated_headlines
from edgebed.report.words import Curve, Data, Headline, Measure, number

TITLE = "Federated training over the air"
ALGORITHM = "offloading.policy"

ROUND = "The mean model time of an evaluation round."
TARGET = "The model time from the start of the evaluation until the test accuracy first reaches 90%."
MEASURES = {
    "federated_air.time_to_90_s": Measure("Time to 90%", "s", TARGET, better=-1, headline=True, plotted=True),
    "federated_air.round_s": Measure("Time of a round", "s", ROUND, better=-1),
}
CURVES: dict[str, Curve] = {}


def headlines(summary: Data) -> Iterator[Headline]:
    own = summary["federated_air"]
    words = f"a round with {own['policy']}, which decided {own['decided_rounds']} of {own['rounds']}"
    if own["rounds"] < own["wanted_rounds"]:
        words += f"; the slots ended before round {own['wanted_rounds']}"
    yield Headline("Round", words, number(own["round_s"], " s"), ROUND)
    yield from federated_headlines(summary["federated"])
    if own["baselines_note"]:
        yield Headline("Baselines", f"none: {own['baselines_note']}")
    if own["shards"]:
        yield Headline("Shards", ", ".join(f"{count} to {node}" for node, count in own["shards"].items()))
    if mishaps := [f"{own[key]} {key}" for key in ("skipped", "late", "away") if own[key]]:
        yield Headline("Clients", ", ".join(mishaps))
