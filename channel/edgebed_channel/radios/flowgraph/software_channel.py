"""The GNU Radio flowgraph between edgebed's bursts and its receiver: a software channel, or an SDR with --device.

It is a program of its own, for an interpreter that can import GNU Radio, and it imports nothing of edgebed.
Each item that it takes is a sample from each UE, then the amplitude gain of the path that the sample is meant for.
"""

import argparse
import contextlib
import math
import signal
import sys

import numpy as np
import zmq
from gnuradio import analog, blocks, channels, gr, zeromq

PERIOD = 144  # samples from the start of one burst to the next
NOISE = 1e-6  # the software receiver's noise, as an amplitude; edgebed scales the path gains to it
SINUSOIDS = 32  # fewer are not quite Rayleigh
DOPPLER = 0.383  # cycles a burst: the first zero of Jakes's correlation, so that neighbouring bursts fade apart
IDLE_SAMPLES = 16 * PERIOD  # that a free-running channel adds at a time; whole periods keep one fade to a burst
SIZE = gr.sizeof_gr_complex


class Transmitters(gr.sync_block):
    """What edgebed sends. With `idle_s`, silence fills each wait that long, as it does on the air."""

    def __init__(self, endpoint: str, ues: int, idle_s: float | None) -> None:
        super().__init__("transmitters", in_sig=None, out_sig=[np.complex64] * (ues + 1))
        self.socket = zmq.Context().socket(zmq.PULL)
        self.socket.connect(endpoint)
        self.wait_ms = None if idle_s is None else math.ceil(1000 * idle_s)
        self.silence = np.zeros((IDLE_SAMPLES, ues + 1), "<c8")
        self.waiting = self.silence[:0]

    def work(self, _: list, outputs: list) -> int:
        if not len(self.waiting):
            self.waiting = self.silence
            if self.socket.poll(self.wait_ms):
                self.waiting = np.frombuffer(self.socket.recv(), "<c8").reshape(-1, len(outputs))
        items, self.waiting = np.split(self.waiting, [len(outputs[0])])
        for output, samples in zip(outputs, items.T):
            output[: len(samples)] = samples
        return len(items)


class Delay(gr.sync_block):
    """Holds samples back, as a radio's buffers do. GNU Radio's own block would only put zeros in front of them."""

    def __init__(self, samples: int) -> None:
        super().__init__("delay", in_sig=[np.complex64], out_sig=[np.complex64])
        self.held = np.zeros(samples, np.complex64)

    def work(self, inputs: list, outputs: list) -> int:
        outputs[0][:], self.held = np.split(np.concatenate([self.held, inputs[0]]), [len(inputs[0])])
        return len(inputs[0])


def software_channel(graph: gr.top_block, sent: Transmitters, options: argparse.Namespace) -> gr.basic_block:
    """Path loss, fading, a delay, a frequency offset and noise. UEs take turns, so one path serves them all."""
    total, path, received = blocks.add_cc(), blocks.multiply_cc(), blocks.add_cc()
    for ue in range(options.ues):
        graph.connect((sent, ue), (total, ue))
    graph.connect(total, (path, 0))
    graph.connect((sent, options.ues), (path, 1))
    if options.fading != "none":
        # One fade for a whole burst: a fade that moves within it reads as noise. The block uses seed and seed + 1.
        rician = options.fading == "rician"
        fader = channels.fading_model(SINUSOIDS, DOPPLER, rician, options.rician_k, options.seed + 1)
        graph.connect(blocks.vector_source_c([1], True), fader, blocks.repeat(SIZE, PERIOD), (path, 2))
    graph.delay = Delay(options.delay)  # the graph does not keep a Python block alive
    offset = blocks.rotator_cc(2 * math.pi * options.frequency_offset)
    graph.connect(path, graph.delay, offset, (received, 0))
    graph.connect(analog.noise_source_c(analog.GR_GAUSSIAN, NOISE, options.seed + 1), (received, 1))
    return received


def hardware(graph: gr.top_block, sent: Transmitters, options: argparse.Namespace) -> gr.basic_block:
    """A transmit channel for each UE, and one receive channel. The air supplies the path loss."""
    import osmosdr

    sink, source = osmosdr.sink(options.device), osmosdr.source(options.receive_device or options.device)
    if sink.get_num_channels() != options.ues:
        sys.exit(f"the device has {sink.get_num_channels()} transmit channels, and needs one for each of the UEs")
    for device, gain_db in ((sink, options.transmit_gain_db), (source, options.receive_gain_db)):
        device.set_sample_rate(options.sample_rate_hz)
        for channel in range(device.get_num_channels()):
            device.set_center_freq(options.carrier_hz, channel)
            device.set_gain(gain_db, channel)
    for ue in range(options.ues):
        graph.connect((sent, ue), (sink, ue))
    graph.connect((sent, options.ues), blocks.null_sink(SIZE))
    return source


def flag(text: str) -> bool:
    return bool(["false", "true"].index(text.lower()))


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    add = parser.add_argument
    add("endpoint", help="edgebed listens here, such as tcp://127.0.0.1:5801, and sends samples")
    add("return_endpoint", help="this program listens here, and returns samples")
    add("--ues", type=int, required=True)
    add("--sample-rate-hz", type=float, default=1e6, help="of a device, or of a free-running receiver")
    add("--follow-stdin", action="store_true", help="exit when standard input closes")
    add = parser.add_argument_group("the software channel").add_argument
    add("--fading", choices=("rayleigh", "rician", "none"), default="rayleigh")
    add("--rician-k", type=float, default=4.0)
    add("--seed", type=int, default=1)
    add("--delay", type=int, default=0, help="in samples")
    add("--frequency-offset", type=float, default=0.0, help="as a share of the sample rate")
    add("--free-running", type=flag, nargs="?", const=True, help="return noise while nothing is sent")
    add = parser.add_argument_group("an SDR").add_argument
    add("--device", help="a gr-osmosdr device string, with a transmit channel for each UE")
    add("--receive-device", help="if it is not the same device")
    add("--carrier-hz", type=float, default=5e9)
    add("--transmit-gain-db", type=float, default=0.0)
    add("--receive-gain-db", type=float, default=0.0)
    options = parser.parse_args()
    if not (0 <= options.delay <= 10**6 and options.sample_rate_hz > 0 and abs(options.frequency_offset) <= 0.5):
        parser.error("delay is 0 to 1,000,000, sample-rate-hz is above 0, and frequency-offset is -0.5 to 0.5")
    return options


def main() -> None:
    options = parse()
    graph = gr.top_block()
    idle_s = IDLE_SAMPLES / options.sample_rate_hz if options.free_running else None
    sent = Transmitters(options.endpoint, options.ues, idle_s)
    received = (hardware if options.device else software_channel)(graph, sent, options)
    graph.connect(received, zeromq.push_sink(SIZE, 1, options.return_endpoint, 100))
    graph.start()
    print("ready", flush=True)
    with contextlib.suppress(KeyboardInterrupt):
        sys.stdin.read() if options.follow_stdin else signal.pause()
    signal.raise_signal(signal.SIGKILL)  # a tidy stop would wait for edgebed's next samples


if __name__ == "__main__":
    main()
