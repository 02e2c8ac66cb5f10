"""Ray-trace Munich with Sionna RT, save the gains as a trace, and compare the learners on it.

    pip install sionna-rt
    python examples/ray_tracing.py OUT [RAYS]

Without a GPU, Sionna needs LLVM 19 (Debian's libllvm19), with DRJIT_LIBLLVM_PATH naming its library.
Sionna RT is NVIDIA's (Apache-2.0), and its cities are built from OpenStreetMap's data (ODbL).
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

import edgebed

UES, NODES, HALF_SIDE_M = 15, 25, 250
CARRIER_HZ, SLOTS, SLOT_S = 3.5e9, 2000, 0.5


def traced_gain(rays):
    """`[ue, node]`, for UEs that stand in the streets and nodes on masts on the roofs."""
    import sionna.rt as rt  # here, so that the sweep's workers do not load it
    from mitsuba import Point3f, Ray3f, Vector3f

    scene = rt.load_scene(rt.scene.munich)
    scene.frequency = CARRIER_HZ
    scene.tx_array = scene.rx_array = rt.PlanarArray(num_rows=1, num_cols=1, pattern="iso", polarization="V")
    # Drop points on the city from above, to tell streets from roofs.
    x, y = np.random.default_rng(1).uniform(-HALF_SIDE_M, HALF_SIDE_M, (2, 1000))
    surface = scene.mi_scene.ray_intersect(Ray3f(Point3f(x, y, 500), Vector3f(0, 0, -1))).p.numpy().T
    street, roof = surface[surface[:, 2] < 0.1], surface[surface[:, 2] > 10]
    for ue, (x, y, z) in enumerate(street[:UES].tolist()):
        scene.add(rt.Transmitter(f"ue-{ue}", position=[x, y, z + 1.5]))
    for node, (x, y, z) in enumerate(roof[:NODES].tolist()):
        scene.add(rt.Receiver(f"node-{node}", position=[x, y, z + 3]))
    paths = rt.PathSolver()(scene, samples_per_src=rays, max_num_paths_per_src=rays, diffraction=True)
    real, imaginary = (part.numpy()[:, 0, :, 0] for part in paths.a)
    return (real**2 + imaginary**2).sum(2).T  # the paths' powers add to the mean; edgebed puts fading on top


if __name__ == "__main__":
    out = Path(sys.argv[1])
    gain = traced_gain(int(sys.argv[2]) if sys.argv[2:] else 100_000)
    ue, node = np.nonzero(gain)  # a link that no ray found is out of range
    links = pd.DataFrame({"ue": ue, "node": node, "gain_db": 10 * np.log10(gain[ue, node])})
    out.mkdir(parents=True, exist_ok=True)
    pd.concat(links.assign(time=time) for time in (0, SLOTS * SLOT_S)).to_csv(out / "munich.csv", index=False)
    settings = {
        "slots": SLOTS,
        "network": {"ues": UES, "nodes": NODES},
        "channel": {"backend": "trace", "trace_file": out / "munich.csv", "trace_fading": True},
    }
    learners = {"grouping.learner": ["random", "strongest", "no-regret", "fictitious", "courteous"]}
    results = edgebed.sweep("paper-grouping", learners, overrides=settings, seeds=3, out=out / "sweep")
    print(results.groupby("grouping.learner", sort=False)["grouping.oracle_share"].mean().round(3).to_string())
