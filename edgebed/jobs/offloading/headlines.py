"""Offloading's figures in words."""

from collections.abc import Iterator

from edgebed.report.words import Curve, Data, Headline, Measure, number

TITLE = "Offloading"
ALGORITHM = "offloading.policy"

DELAY = "The mean over the evaluation rounds, in each of which every client trains once, locally or at the server."
OPTIMUM = "The least delay that any policy could reach on the same rounds."
ACCURACY = "Of the federated model after its last round."
MEASURES = {
    "offloading.delay_s": Measure("Delay of a round", "s", DELAY, better=-1, headline=True, plotted=True),
    "offloading.optimum_s": Measure("Optimal delay", "s", OPTIMUM),
    "federated.accuracy": Measure("Test accuracy", "%", ACCURACY, better=1, headline=True),
}
CURVES = {
    "training": Curve(
        "Training", "episode", "delay_s", "Training (episodes)", "Delay of a round (s)", ("episodes",), plotted=True
    ),
    "accuracy": Curve(
        "Federated training", "time_s", "accuracy", "Model time (s)", "Test accuracy", ("accuracy",), plotted=True
    ),
}
MISHAPS = {"sat_out": "sat out", "late": "late", "away": "away", "uncontrolled_rounds": "rounds without the controller"}


def headlines(summary: Data) -> Iterator[Headline]:
    """Folders of format 1 have no notes, and do not count the rounds that were decided."""
    offloading, federated = summary["offloading"], summary["federated"]
    if offloading["delay_s"] is not None or offloading.get("delay_note"):
        yield from _offloading(offloading)
    if federated:
        yield from federated_headlines(federated)


def _delays(delays_s: Data) -> str:
    return ", ".join(f"{name} {number(each, ' s')}" for name, each in delays_s.items())


def _offloading(offloading: Data) -> Iterator[Headline]:
    policy, note = offloading["policy"], offloading.get("delay_note")
    words = f"a round with {policy} ({offloading['objective']} over clients)"
    if offloading["delay_s"] is None:
        words = f"with {policy}"
    yield Headline("Delay", f"{words}; {note}" if note else words, number(offloading["delay_s"], " s"), DELAY)
    if about := "; ".join(filter(None, [offloading["optimum_kind"], offloading.get("optimum_note")])):
        yield Headline("Optimum", f"({about})", number(offloading["optimum_s"], " s"), OPTIMUM)
    if offloading["baselines_s"]:
        yield Headline("Baselines", _delays(offloading["baselines_s"]))
    if (decided := offloading.get("decided_rounds")) != (rounds := offloading.get("evaluation_rounds")):
        yield Headline("Decided", f"{policy} decided {decided:,} of {rounds:,} evaluation rounds")
    if offloading["away"] and offloading.get("present_delay_s") is not None:
        present_s = {policy: offloading["present_delay_s"]} | offloading["present_baselines_s"]
        yield Headline("If present", f"over the clients that took part: {_delays(present_s)}")
    if mishaps := [f"{offloading[key]} {words}" for key, words in MISHAPS.items() if offloading[key]]:
        yield Headline("Clients", ", ".join(mishaps))


def federated_headlines(federated: Data) -> Iterator[Headline]:
    if federated["accuracy"] is not None:
        yield Headline("Accuracy", "on the test set", f"{federated['accuracy']:.1%}", ACCURACY)
        times = federated["time_to_90_s"]
        words = (f"{name} {'never' if each is None else number(each, ' s')}" for name, each in times.items())
        yield Headline("Time to 90%", ", ".join(words))
    elif note := federated.get("accuracy_note"):
        yield Headline("Accuracy", f"({note})", "unknown", ACCURACY)
    if rejected := dict.fromkeys(f"client {each['client']} ({each['reason']})" for each in federated["rejected"]):
        yield Headline("Left out", ", ".join(rejected))
