"""Hosts for tests and benchmarks: network namespaces on one bridge, which reaches nothing else."""

import os
import shutil
import subprocess
from contextlib import ExitStack
from itertools import count

_NETWORKS = count()


def can_make_hosts():
    return (
        bool(shutil.which("tc")) and subprocess.run(["unshare", "--net", "true"], capture_output=True).returncode == 0
    )


class Hosts(ExitStack):
    """Host n has the address 192.0.2.(n + 1). Use it in a `with` block, which deletes them all."""

    def __init__(self, hosts):
        super().__init__()
        self._switch = f"edgebed-{os.getpid()}-{next(_NETWORKS)}"
        self.names = [f"{self._switch}-{host}" for host in range(hosts)]
        self.addresses = [f"192.0.2.{host + 1}" for host in range(hosts)]

    def __enter__(self):
        with ExitStack() as made:
            for name in (self._switch, *self.names):
                subprocess.run(["ip", "netns", "add", name], check=True)
                made.callback(subprocess.run, ["ip", "netns", "delete", name])
            lines = ["link add air type bridge", "link set air up"]
            for host, name in enumerate(self.names):
                lines += [f"link add to{host} type veth peer name air netns {name}", f"link set to{host} master air up"]
            _ip(self._switch, lines)
            for name, address in zip(self.names, self.addresses):
                _ip(name, [f"addr add {address}/24 dev air", "link set air up", "link set lo up"])
            self.push(made.pop_all())
        return self

    def on(self, host):
        """What goes before a command, to run it on this host."""
        return ["ip", "netns", "exec", self.names[host]]

    def shape(self, host, bps, queue="50ms", burst="4kb"):
        """Limit all that goes toward this host."""
        line = f"-n {self._switch} qdisc replace dev to{host} root tbf rate {bps:.0f}bit burst {burst} latency {queue}"
        subprocess.run(["tc", *line.split()], check=True)


def _ip(namespace, lines):
    subprocess.run(["ip", "-n", namespace, "-batch", "-"], input="\n".join(lines), text=True, check=True)
