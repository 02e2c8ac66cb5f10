"""What the radio backends measure, on seeds that nothing was tuned on."""

import sys
from contextlib import closing
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

import edgebed
from edgebed_channel.radios import open_radio
from harness import run_rows

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from shaped import shaped_run

FIRST = 9001
RATES_BPS = np.array([0.5e6, 1e6, 2e6, 5e6, 10e6])


def closed_form(out):
    flat = {"network": {"ues": 3, "nodes": 1}, "channel": {"path_loss_exponent": 0, "gain_at_1m_db": -110}}
    scenario = edgebed.Scenario.load(None, flat | {"channel.backend": "gnuradio", "grouping.max_power_w": 1})
    node, power_w = np.zeros((3, 1), int), np.reshape([0.1, 0.03, 0.01], (3, 1, 1))
    with closing(open_radio(scenario, [FIRST])) as radio:
        rates = [radio.transmit(slot, node, power_w)[0].rate_bps[0, 0, 0] / 1e5 for slot in range(20_000)]
    print(f"three UEs at SNRs of 10, 3 and 1: {np.nanmean(rates):.4f} bit/s/Hz, against 1.51523")


def gnuradio(out):
    small = {"network": {"ues": 5, "nodes": 8}, "grouping.learner": "fictitious", "slots": 2000}
    offsets = {"frequency_offset": 0.001, "free_running": True}
    rows = []
    for seed, delay in enumerate((20, 700, 2100, 3900, 5000), FIRST):
        aligned = {"channel.backend": "gnuradio"}
        cases = {}, aligned, aligned | {"channel.options": offsets | {"delay": delay}}
        emulated, aligned, free = (
            edgebed.run(
                "paper-grouping", small | case | {"seed": seed}, engine="inline", out=out / f"{seed}-{at}", report=False
            ).summary
            for at, case in enumerate(cases)
        )
        utility = [each["grouping"]["sum_utility"] for each in (emulated, aligned, free)]
        rows.append(
            {
                "delay": delay,
                "aligned / emulator": utility[1] / utility[0],
                "free / aligned": utility[2] / utility[1],
                "unmeasured, aligned": aligned["grouping"]["unmeasured_share"],
                "unmeasured, free": free["grouping"]["unmeasured_share"],
                "slots/s, aligned": aligned["slots_per_s"],
                "slots/s, free": free["slots_per_s"],
            }
        )
    print(pd.DataFrame(rows).round(4).to_string())


def udp_rates(out):
    """It needs root, for network namespaces."""
    every_link = {"network.ues": 1, "grouping": {"group_size": 5, "power_levels": 5}, "slots": 40}
    with shaped_run(out, RATES_BPS, every_link) as running:
        done = running.finish()
    share = done.links.rate_bps / RATES_BPS[done.links.node]
    print(share.groupby(RATES_BPS[done.links.node]).agg(["mean", "min", "max"]).round(3).to_string())
    print("clock offsets, which are truly 0:", pd.DataFrame(done.summary["clocks"]).abs().max(axis=1).to_dict())


def udp_learning(out):
    """The best total is that of as many of the fastest nodes as the UEs have links. It needs root."""
    cases = {1: [2, 4, 6, 8, 10], 2: [0.5, 1, 2, 5, 10]}  # links each: Mbit/s
    for (size, megabits), seed in product(cases.items(), range(FIRST, FIRST + 4)):
        rates_bps = 1e6 * np.random.default_rng(seed).permutation(megabits)
        fastest, best_bps = rates_bps.argmax(), np.sort(rates_bps)[-3 * size :].sum()
        settings = {"network.ues": 3, "grouping": {"learner": "fictitious", "group_size": size}, "slots": 190}
        with shaped_run(out / f"{size}-{seed}", rates_bps, settings | {"seed": seed}) as running:
            running.reach(150)
            running.shape(fastest, rates_bps[fastest] / 10)
            links = running.finish().links.query("power_w > 0")
        on_fastest = links[links.node == fastest].groupby("slot").rate_bps
        cut = (on_fastest.sum().loc[150:] < rates_bps[fastest] / 5).idxmax()
        users = on_fastest.size().reindex(range(190), fill_value=0)
        share = links.groupby("slot").rate_bps.sum().loc[100:149].mean() / best_bps
        left = users.loc[cut:].eq(0).to_numpy().nonzero()[0][:1]
        print(
            f"{size} each, seed {seed}: {share:.1%} of the best in slots 100 to 149; users of the cut link: "
            f"{users.loc[cut - 10 : cut - 1].mean():.1f} before, none after {left} slots, "
            f"{users.loc[cut + 30 :].mean():.1f} from 30 slots on",
            flush=True,
        )


def udp_uploads(out):
    """One client's model of 154 kB, offered at 20 Mbit/s to slower links, which drop the rest. It needs root."""
    offloading = {"enabled": True, "policy": "local-only", "clients": 1, "rounds": 5, "local_cpu_hz": 1e15}
    federated = {"enabled": True, "over_air": True, "hidden": 512, "epochs": 1, "baselines": False}
    alone = {"network.ues": 1, "grouping": {"slot_s": 0.25, "transmit_s": 0.25}}
    alone |= {f"offloading.{key}": value for key, value in offloading.items()} | {"federated": federated}
    emulated = edgebed.run(None, alone, engine="inline", out=out / "emulated", report=False)
    for number, rates_bps in enumerate(([0.5e6], [2e6], [10e6], [1e6, 4e6])):
        with shaped_run(out / str(number), rates_bps, alone | {"grouping.group_size": len(rates_bps)}) as running:
            done = running.finish()
        bits = done.table("messages/federated_air/sent/Parcel").bits
        share = bits / done.table("places").delay_s / sum(rates_bps)
        same = len({(each.path / "model.safetensors").read_bytes() for each in (done, emulated)}) == 1
        print(f"{rates_bps}: {share.min():.0%} to {share.max():.0%} of the set rate; same weights: {same}", flush=True)


if __name__ == "__main__":
    run_rows([closed_form, gnuradio, udp_rates, udp_learning, udp_uploads])
