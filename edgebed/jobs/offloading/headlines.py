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
    )
}
MISHAPS = {"sat_out": "sat out", "late": "late", "away": "away", "uncontrolled_rounds": "rounds without the controller"}


def headlines(summary: Data) -> Iterator[Headline]:
    if summary["offloading"]["delay_s"] is not None:
        yield from _offloading(summary["offloading"])
    if summary["federated"] and summary["federated"]["accuracy"] is not None:
        yield from _federated(summary["federated"])


def _offloading(offloading: Data) -> Iterator[Headline]:
    words = f"a round with {offloading['policy']} ({offloading['objective']} over clients)"
    yield Headline("Delay", words, number(offloading["delay_s"], " s"), DELAY)
    if about := "; ".join(filter(None, [offloading["optimum_kind"], offloading.get("optimum_note")])):
        yield Headline("Optimum", f"({about})", number(offloading["optimum_s"], " s"), OPTIMUM)
    if baselines := offloading["baselines_s"]:
        yield Headline("Baselines", ", ".join(f"{name} {number(each, ' s')}" for name, each in baselines.items()))
    if mishaps := [f"{offloading[key]} {words}" for key, words in MISHAPS.items() if offloading[key]]:
        yield Headline("Clients", ", ".join(mishaps))


def _federated(federated: Data) -> Iterator[Headline]:
    yield Headline("Accuracy", "on the test set", f"{federated['accuracy']:.1%}", ACCURACY)
    times = {name: "never" if each is None else number(each, " s") for name, each in federated["time_to_90_s"].items()}
    yield Headline("Time to 90%", ", ".join(f"{name} {time}" for name, time in times.items()))
    if rejected := dict.fromkeys(f"client {each['client']} ({each['reason']})" for each in federated["rejected"]):
        yield Headline("Left out", ", ".join(rejected))
