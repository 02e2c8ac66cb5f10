"""The GNU Radio flowgraph that stands in for the air: a fader for each UE, their sum, and noise.

It is a program of its own, for an interpreter that can import GNU Radio, and it imports nothing
of edgebed. To use SDRs, copy it and replace what lies between the two ZeroMQ blocks.
"""

import argparse
import contextlib
import signal
import sys

from gnuradio import analog, blocks, channels, gr, zeromq

SINUSOIDS = 32  # fewer are not quite Rayleigh
DOPPLER = 0.383  # cycles a pilot: the first zero of Jakes's correlation, so that neighbouring pilots fade apart
BURST = 2048  # the most items that edgebed sends before it waits for their return
IDLE_MS = 60_000  # after a source's timeout the scheduler sleeps, so it must outlast any gap between slots


def build(options: argparse.Namespace) -> gr.top_block:
    graph, size = gr.top_block(), gr.sizeof_gr_complex
    # One item is a sample from each UE.
    source = zeromq.pull_source(size, options.ues, options.endpoint, IDLE_MS)
    source.set_min_output_buffer(0, 4 * BURST)  # it would hold back the tail of a message that does not fit
    ues, total = blocks.vector_to_streams(size, options.ues), blocks.add_cc()
    graph.connect(source, ues)
    for ue in range(options.ues):
        if options.fading == "none":
            graph.connect((ues, ue), (total, ue))
            continue
        # One fade for a whole pilot: a fade that moves within it reads as noise. The block uses seed and seed + 1.
        rician = options.fading == "rician"
        fader = channels.fading_model(SINUSOIDS, DOPPLER, rician, options.rician_k, options.seed + 2 * ue + 1)
        faded = blocks.multiply_cc()
        constant = blocks.vector_source_c([1], True)
        graph.connect(constant, fader, blocks.repeat(size, options.pilot), (faded, 1))
        graph.connect((ues, ue), faded, (total, ue))
    graph.connect(analog.noise_source_c(analog.GR_GAUSSIAN, 1.0, options.seed + 1), (total, options.ues))
    graph.connect(total, zeromq.push_sink(size, 1, options.return_endpoint, IDLE_MS))
    return graph


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("endpoint", help="edgebed listens here, such as tcp://127.0.0.1:5801, and sends samples")
    parser.add_argument("return_endpoint", help="this program listens here, and returns samples")
    parser.add_argument("--ues", type=int, required=True)
    parser.add_argument("--pilot", type=int, default=64, help="samples in a pilot")
    parser.add_argument("--fading", choices=("rayleigh", "rician", "none"), default="rayleigh")
    parser.add_argument("--rician-k", type=float, default=4.0)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--follow-stdin", action="store_true", help="exit when standard input closes")
    options = parser.parse_args()
    graph = build(options)
    graph.start()
    print("ready", flush=True)
    with contextlib.suppress(KeyboardInterrupt):
        sys.stdin.read() if options.follow_stdin else signal.pause()
    signal.raise_signal(signal.SIGKILL)  # a tidy stop would wait out the source's timeout


if __name__ == "__main__":
    main()
