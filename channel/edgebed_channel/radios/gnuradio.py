"""Links sounded with IQ samples through a GNU Radio flowgraph, which holds a software channel or an SDR.

Each link gets a burst at full scale, which stands for the UE's whole power budget. What returns gives the
link's SNR, and the SINRs of the slot follow from those and from the powers that the UEs chose.
"""

import logging
import select
import subprocess
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from time import monotonic

import numpy as np

from edgebed_channel.radios.base import Capabilities, Radio, Report
from edgebed_channel.radios.bursts import PERIOD, Frame
from edgebed_channel.radios.emulator import link_quality, receivers, reported_bps
from edgebed_core.arrays import Array
from edgebed_core.errors import BadInput, RunFailed
from edgebed_core.scenario import Scenario
from edgebed_core.streams import derive, stream
from edgebed_core.wire.transport import Connection

BURSTS_A_FRAME = 80
SILENCE = 13 * PERIOD  # samples sent at a time while a frame is awaited
NOISE = 1e-6  # the amplitude of the software channel's noise
FLOWGRAPH = Path(__file__).parent / "flowgraph" / "software_channel.py"
START_S = 60.0
INSTALL = "install it with `apt-get install gnuradio`, or set channel.gnuradio_python to an interpreter that has it"
OUTDATED = "a flowgraph copied from edgebed 0.1 must be copied again, and --ues must match"


class GnuRadio(Radio):
    capabilities = Capabilities(max_ues=32, max_bands=None)

    def __init__(self, scenario: Scenario, seeds: Sequence[int]) -> None:
        super().__init__(scenario, seeds)
        if "device" in scenario.channel.options:  # its one receiver is the one node
            self.capabilities = Capabilities(max_ues=32, max_nodes=1)
        self._flowgraph: subprocess.Popen[str] | None = None
        self._preambles = stream(seeds[0], "preambles")
        self._silence = np.zeros((SILENCE, scenario.network.ues + 1), "<c8")
        self._has_warned = False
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
            "fading": channel.fading,
            "rician-k": channel.rician_k,
            "seed": derive(self.seeds[0], "gnuradio") % 2**30,
            "carrier-hz": channel.carrier_hz,
        } | {name.replace("_", "-"): value for name, value in channel.options.items()}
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
            reason = log.read_text(errors="replace").strip().rpartition("\n")[2]
            if "No module named 'osmosdr'" in reason:
                raise BadInput("a device needs gr-osmosdr; install it with `apt-get install gr-osmosdr`")
            if "No module named" in reason:
                raise BadInput(f"{channel.gnuradio_python} cannot import GNU Radio; {INSTALL}")
            if ": error: " in reason:
                raise BadInput(f"channel.options: {reason.partition(': error: ')[2]}")
            raise RunFailed(f"the GNU Radio flowgraph did not start: {reason or 'no answer'}")

    def transmit(self, slot: int, node: Array, power_w: Array) -> list[Report]:
        scenario, real = self.scenario, np.broadcast_to(node[:, :, None] >= 0, power_w.shape)
        full_w, owner = max(scenario.grouping.budgets_w), np.nonzero(real)[0]
        mean_snr = np.broadcast_to(self.layout.mean_gain(node)[:, :, None] * full_w, real.shape)[real]
        path_amplitude = NOISE * np.sqrt(mean_snr / scenario.channel.noise_w)
        if slot == 0:
            self._exchange(slot, self._silence)  # so that the time taken to connect is not taken for a delay
        snr = np.zeros(len(owner))
        for first in range(0, len(owner), BURSTS_A_FRAME):
            part = slice(first, first + BURSTS_A_FRAME)
            snr[part] = self._sound(slot, Frame(owner[part], self._preambles), path_amplitude[part])
        gain = np.zeros(power_w.shape)
        gain[real] = snr * scenario.channel.noise_w / full_w
        # An unmeasured link has no rate, and if it carries power, nor has any link at its receiver.
        unmeasured = np.isnan(gain)
        gain[unmeasured & (power_w == 0)] = 0
        receiver = receivers(node, self.layout.run, scenario.network.nodes, power_w.shape[2])
        rate_bps = reported_bps(scenario, link_quality(gain, power_w, receiver, scenario.channel.noise_w), power_w)
        return [Report(slot, np.where(unmeasured, np.nan, rate_bps))]

    def _sound(self, slot: int, frame: Frame, path_amplitude: Array) -> Array:
        """Send a frame, then silence until it has come back. Returns the SNR of each burst."""
        self._skip_backlog()
        heard = self._exchange(slot, frame.items(self.scenario.network.ues, path_amplitude))
        searched = 0
        while (start := frame.find(heard)) is None:
            passed = len(heard) - frame.length + 1
            searched += passed
            if searched > self.scenario.channel.max_delay_samples:
                self._warn(slot)
                return np.full(len(frame.owner), np.nan)
            heard = np.concatenate([heard[passed:], self._exchange(slot, self._silence)])
        return frame.snr(heard[start:])

    def _skip_backlog(self) -> None:
        """A receiver that runs freely has been sending noise since the last frame."""
        deadline = monotonic() + self.scenario.clock.radio_s / 10
        while monotonic() < deadline and self._sockets[1].receive(wait=False) is not None:
            pass

    def _exchange(self, slot: int, items: Array) -> Array:
        """Send these, and collect at least as many samples. The flowgraph cuts them up as it likes."""
        out, back = self._sockets
        returned = bytearray()
        sent = out.send(items.tobytes())
        while len(returned) < items[:, 0].nbytes:
            piece = back.receive() if sent else None
            if piece is None and self._flowgraph and self._flowgraph.poll() is not None:
                raise RunFailed(f"the GNU Radio flowgraph died, in slot {slot}")
            if piece is None:
                hint = f"; {OUTDATED}" if slot == 0 and not self._flowgraph else ""
                waited_s = self.scenario.clock.radio_s
                raise RunFailed(f"the GNU Radio flowgraph returned no samples for {waited_s:g} s, in slot {slot}{hint}")
            returned += piece
        return np.nan_to_num(np.frombuffer(returned, "<c8"), posinf=0, neginf=0)

    def _warn(self, slot: int) -> None:
        if not self._has_warned:
            self._has_warned = True
            logging.getLogger(__name__).warning(
                "no burst of slot %d came back within channel.max_delay_samples, so its links are unmeasured%s",
                slot,
                "" if self._flowgraph else f"; {OUTDATED}",
            )

    def close(self) -> None:
        self._cleanup.close()
