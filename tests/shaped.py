"""A `udp` run over shaped links, started role by role as on real hosts."""

import subprocess
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

from edgebed import Scenario, load_run
from hosts import Hosts
from support import EDGEBED, sets, summary_of


class Running(NamedTuple):
    hosts: Hosts
    processes: dict[str, subprocess.Popen]
    folder: Path

    def shape(self, node, bps):
        self.hosts.shape(node + 1, bps)

    def reach(self, slot):
        """Wait until this slot is on record, and return how many are."""
        while (slots := summary_of(self.folder)["slots"]) <= slot:
            assert self.processes["channel"].poll() is None, self.processes["channel"].stderr.read()
            time.sleep(0.05)
        return slots

    def finish(self, within_s=200):
        errors = self.processes["channel"].communicate(timeout=within_s)[1]
        assert self.processes["channel"].returncode in (0, 3), errors
        return load_run(self.folder)


@contextmanager
def shaped_run(folder, rates_bps, settings, **shaping):
    """Node n is on a host of its own, behind `rates_bps[n]`. The other roles share one more host."""
    settings = {"channel.backend": "udp", "network.nodes": len(rates_bps), "offloading.enabled": False} | settings
    keys = folder / "keys"
    subprocess.run([EDGEBED, "keys", f"--out={keys}", *sets(settings)], check=True, capture_output=True)
    with Hosts(len(rates_bps) + 1) as hosts, ExitStack() as stack:
        running = Running(hosts, {}, folder / "run")
        endpoint = f"tcp://{hosts.addresses[0]}:5790"

        def start(role, host, *arguments):
            command = [*hosts.on(host), EDGEBED, *arguments, f"--keys={keys / role}"]
            process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
            running.processes[role] = stack.enter_context(process)
            stack.callback(process.kill)

        for node, bps in enumerate(rates_bps):
            hosts.shape(node + 1, bps, **shaping)
        start("channel", 0, "channel", f"--bind={endpoint}", f"--out={running.folder}", *sets(settings))
        for role in Scenario.load(None, settings).roles:
            kind, _, index = role.partition("-")
            host = int(index) + 1 if kind == "node" and int(index) < len(rates_bps) else 0
            address = [f"--address={hosts.addresses[host]}"] if kind == "node" else []
            number = [f"--index={index}"] if index else []
            start(role, host, kind, *number, f"--connect={endpoint}", *address)
        yield running
