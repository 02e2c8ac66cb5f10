"""A radio that is a separate program, speaking msgpack maps on a ZeroMQ REP socket.

Beyond this host, each end proves who it is with a CURVE key.
"""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgpack
import numpy as np

from edgebed_channel.radios.base import Capabilities, Radio, Report, failing_as
from edgebed_core.arrays import Array
from edgebed_core.errors import BadInput, RunFailed
from edgebed_core.scenario import Scenario
from edgebed_core.wire.transport import Connection, is_local

VERSION = 1


class RemoteRadio(Radio):
    def __init__(self, scenario: Scenario, seeds: Sequence[int]) -> None:
        super().__init__(scenario, seeds)
        channel, grouping = scenario.channel, scenario.grouping
        assert channel.endpoint
        key = Path(channel.radio_keys).expanduser() / "channel.key_secret" if channel.radio_keys else None
        if key is None and not is_local(channel.endpoint.replace("//localhost:", "//127.0.0.1:")):
            raise BadInput(
                f"the radio at {channel.endpoint} is not on ipc or a loopback address, so it needs "
                "channel.radio_keys; `edgebed keys` makes them"
            )
        self._connection = Connection(channel.endpoint, scenario.clock.radio_s, "REQ", key, server="radio")
        try:
            with failing_as(f"the radio at {channel.endpoint} answered open wrongly"):
                reply = self._ask(
                    "open",
                    seed=seeds[0],
                    ue_m=self.layout.ue_m.tolist(),
                    node_m=self.layout.node_m[0].tolist(),
                    bands=channel.bands,
                    bandwidth_hz=channel.bandwidth_hz,
                    noise_w=channel.noise_w,
                    pilot_power_w=grouping.pilot_power_w,
                    slot_s=grouping.slot_s,
                    options=channel.options,
                )
                self.capabilities = Capabilities(**reply["capabilities"])
        except BaseException:
            self._connection.close()
            raise

    def _ask(self, kind: str, **fields: Any) -> dict[str, Any]:
        request = msgpack.packb({"version": VERSION, "kind": kind, **fields})
        answer = self._connection.receive() if self._connection.send(request) else None
        where = f"the radio at {self.scenario.channel.endpoint}"
        if answer is None:
            hint = "; check the address, and that both ends have keys of one set or none" if kind == "open" else ""
            raise RunFailed(f"{where} did not answer {kind} within {self.scenario.clock.radio_s:g} s{hint}")
        reply = msgpack.unpackb(answer)
        if "error" in reply:
            raise RunFailed(f"{where} failed: {str(reply['error'])[:500]}")
        return reply

    def scan(self, slot: int) -> Array:
        return np.array(self._ask("scan", slot=slot, ue_m=self.layout.ue_m.tolist())["gain"], float)

    def transmit(self, slot: int, node: Array, power_w: Array) -> list[Report]:
        reply = self._ask("transmit", slot=slot, node=node.tolist(), power_w=power_w.tolist())
        return [Report(each["slot"], each["rate_bps"], each.get("gain")) for each in reply["reports"]]

    def close(self) -> None:
        with suppress(Exception):  # a radio that has failed cannot be told
            self._connection.send(msgpack.packb({"version": VERSION, "kind": "close"}), wait=False)
        self._connection.close()
