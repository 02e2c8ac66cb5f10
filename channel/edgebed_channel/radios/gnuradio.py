"""A software channel: pilots go as IQ samples through a GNU Radio flowgraph, and SINR is measured on what returns.

The receivers (each band of each node in use) take turns, a pilot each. In a turn, every UE that
has the node as a candidate sends its own row of a DFT matrix, at the amplitude that path loss
leaves, in units where the noise has power 1. Correlating with the rows gives each UE's received
power, and the other rows give the noise.
"""

import select
import subprocess
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack, closing
from pathlib import Path

import numpy as np

from edgebed_channel.radios.base import Capabilities, Radio, Report
from edgebed_channel.radios.emulator import link_quality, receivers, reported_bps
from edgebed_core.arrays import Array
from edgebed_core.errors import BadInput, RunFailed
from edgebed_core.scenario import Scenario
from edgebed_core.streams import derive
from edgebed_core.wire.transport import Connection

PILOT = 64  # samples
TURNS_A_BURST = 32  # what the flowgraph's source can take in at once
FLOWGRAPH = Path(__file__).parent / "flowgraph" / "software_channel.py"
START_S = 60.0
INSTALL = "install it with `apt-get install gnuradio`, or set channel.gnuradio_python to an interpreter that has it"


class GnuRadio(Radio):
    capabilities = Capabilities(max_ues=PILOT // 2, max_bands=None)

    def __init__(self, scenario: Scenario, seeds: Sequence[int]) -> None:
        super().__init__(scenario, seeds)
        self._flowgraph: subprocess.Popen[str] | None = None
        self._pilots = np.exp(2j * np.pi * np.outer(np.arange(PILOT), np.arange(scenario.network.ues)) / PILOT)
        with ExitStack() as self._cleanup:
            endpoints = scenario.channel.endpoint, scenario.channel.return_endpoint
            if not (endpoints[0] or self.capabilities.lack(scenario)):
                folder = self._cleanup.enter_context(tempfile.TemporaryDirectory(prefix="edgebed-", dir="/tmp"))
                endpoints = f"ipc://{folder}/out", f"ipc://{folder}/back"
                self._start(Path(folder) / "log", *endpoints)
            self._sockets = [
                self._cleanup.enter_context(closing(Connection(endpoint, scenario.clock.radio_s, kind)))
                for endpoint, kind in zip(endpoints, ("PUSH", "PULL"))
                if endpoint
            ]
            self._cleanup = self._cleanup.pop_all()

    def _start(self, log: Path, *endpoints: str) -> None:
        channel = self.scenario.channel
        options = {
            "ues": self.scenario.network.ues,
            "pilot": PILOT,
            "fading": channel.fading,
            "rician-k": channel.rician_k,
            "seed": derive(self.seeds[0], "gnuradio") % 2**30,
        }
        command = [channel.gnuradio_python, str(FLOWGRAPH), *endpoints, "--follow-stdin"]
        command += [f"--{name}={value}" for name, value in options.items()]
        try:
            with log.open("w") as errors:
                self._flowgraph = flowgraph = subprocess.Popen(
                    command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=errors, text=True
                )
        except OSError:
            raise BadInput(f"GNU Radio needs {channel.gnuradio_python}, which cannot be run; {INSTALL}") from None
        self._cleanup.enter_context(flowgraph)
        self._cleanup.callback(flowgraph.kill)
        assert flowgraph.stdout
        if not (select.select([flowgraph.stdout], [], [], START_S)[0] and flowgraph.stdout.readline()):
            reason = log.read_text().strip().rpartition("\n")[2]
            if "No module named" in reason:
                raise BadInput(f"{channel.gnuradio_python} cannot import GNU Radio; {INSTALL}")
            raise RunFailed(f"the GNU Radio flowgraph did not start: {reason or 'no answer'}")

    def transmit(self, slot: int, node: Array, power_w: Array) -> list[Report]:
        scenario, real = self.scenario, np.broadcast_to(node[:, :, None] >= 0, power_w.shape)
        if not real.any():
            return [Report(slot, np.zeros(power_w.shape))]
        receiver = receivers(node, self.layout.run, scenario.network.nodes, power_w.shape[2])
        turn, ue = np.unique(receiver[real], return_inverse=True)[1], np.nonzero(real)[0]
        # An unused link is sounded at one power level, since a real pilot's power would drown in the noise.
        sounded_w = np.maximum(power_w, scenario.grouping.max_power_w / scenario.grouping.power_levels)
        amplitude = np.zeros((turn.max() + 1, len(node)))
        amplitude[turn, ue] = np.sqrt(sounded_w * self.layout.mean_gain(node)[:, :, None] / scenario.channel.noise_w)[
            real
        ]

        samples = (amplitude[:, None, :] * self._pilots).astype("<c8")
        bursts = np.split(samples, range(TURNS_A_BURST, len(samples), TURNS_A_BURST))
        returned = np.concatenate([self._exchange(slot, burst) for burst in bursts])
        energy = np.abs(np.fft.fft(returned.reshape(-1, PILOT).astype(complex))) ** 2 / PILOT
        noise = energy[:, len(node) :].mean(1)[turn]
        gain, floor = np.zeros(power_w.shape), np.ones(power_w.shape)
        gain[real] = np.maximum(energy[turn, ue] - noise, 1e-3 * noise) / PILOT / sounded_w[real]
        floor[real] = np.where(noise > 0, noise, np.nan)
        return [Report(slot, reported_bps(scenario, link_quality(gain, power_w, receiver, floor), power_w))]

    def _exchange(self, slot: int, samples: Array) -> Array:
        """Send `samples[turn, sample, ue]`, and collect as many summed ones. The flowgraph cuts them up as it likes."""
        out, back = self._sockets
        wanted, returned = samples[:, :, 0].nbytes, bytearray()
        sent = out.send(samples.tobytes())
        while len(returned) < wanted:
            piece = back.receive() if sent else None
            if piece is None:
                died = self._flowgraph and self._flowgraph.poll() is not None
                state = "died" if died else f"returned no samples for {self.scenario.clock.radio_s:g} s"
                raise RunFailed(f"the GNU Radio flowgraph {state}, in slot {slot}")
            returned += piece
        if len(returned) > wanted:
            raise RunFailed(f"the GNU Radio flowgraph returned more samples than it was sent, in slot {slot}")
        return np.frombuffer(returned, "<c8")

    def close(self) -> None:
        self._cleanup.close()
