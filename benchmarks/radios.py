"""What the radio backends measure, on seeds that nothing was tuned on."""

from contextlib import closing

import numpy as np
import pandas as pd

import edgebed
from edgebed_channel.radios import open_radio
from harness import run_rows

FIRST = 9001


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


if __name__ == "__main__":
    run_rows([closed_form, gnuradio])
