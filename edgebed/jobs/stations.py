"""Setting up a job whose UEs and nodes hold their own radios: what it refuses, and what each station is told."""

import secrets
from collections.abc import Mapping, Sequence
from typing import Any

from edgebed_core.ends import ends_of
from edgebed_core.ends.base import EndSettings, NodeEnd, UeEnd
from edgebed_core.ends.station import Station
from edgebed_core.errors import BadInput
from edgebed_core.link import shannon_sinr
from edgebed_core.plugins import load_plugin
from edgebed_core.roles import Part
from edgebed_core.scenario import Scenario

MAX_EFFICIENCY = 100  # bit/s/Hz; beyond it, the SINR that stands for a rate gets too large to compute with
LEAST_BITS = 100_000  # in a slot at max_bps; fewer than ten datagrams cannot be timed


def check_ends(scenario: Scenario) -> None:
    """Refuse what only an emulated radio can do. This loads the plug-ins."""
    channel, feedback, grouping = scenario.channel, scenario.feedback, scenario.grouping
    ends, name = ends_of(channel.backend), channel.backend.rpartition("/")[2]
    if not ends:
        if channel.power_hook:
            raise BadInput(f"channel.power_hook is for a radio in two ends, such as udp, and {name} is not one")
        return
    for attribute, base in (("ue", UeEnd), ("node", NodeEnd)):
        end = getattr(ends, attribute, None)
        if not (isinstance(end, type) and issubclass(end, base)):
            raise BadInput(f"{name}.{attribute} must be a subclass of edgebed.{base.__name__}")
    if scenario.federated.over_air and not ends.carries_uploads():
        raise BadInput(
            f"{name} cannot carry the bytes of shards and models: federated.over_air needs the methods "
            f"{name}.ue.upload and {name}.node.collect"
        )
    if channel.power_hook and not callable(load_plugin(channel.power_hook, "power_hooks")):
        raise BadInput(f"{channel.power_hook} must be a function of a UE's number and its powers")
    emulated = {
        "channel.link": channel.link != "shannon",
        "feedback.delay": feedback.delay == "exponential",
        "feedback.loss": feedback.loss,
        "feedback.noise_db": feedback.noise_db,
        "feedback.step_db": feedback.step_db,
        "messages.loss": scenario.messages.loss,
        "messages.delay_slots": scenario.messages.delay_slots,
        "a delay in faults": any(fault.kind == "delay" for fault in scenario.faults),
    }
    if unfit := [key for key, wanted in emulated.items() if wanted]:
        raise BadInput(f"{unfit[0]} is for emulated radios; on {name}, rates, delays and losses are the link's own")
    if scenario.messages.neighbour_range_m:
        raise BadInput(f"{name} links UEs to nodes alone, and knows no positions; unset messages.neighbour_range_m")
    if 8 * scenario.messages.bytes_per_slot > channel.max_bps * grouping.slot_s / 10:
        raise BadInput("messages.bytes_per_slot would take over a tenth of channel.max_bps")
    if feedback.pilots:
        raise BadInput(f"{name} measures only the links in use; set feedback.pilots = false")
    if scenario.privileged:
        raise BadInput(f"{scenario.learner_of(0)} decides for all UEs at once, and on {name} each has its own radio")
    if channel.max_bps > MAX_EFFICIENCY * channel.bandwidth_hz:
        raise BadInput(f"channel.max_bps is over {MAX_EFFICIENCY} times channel.bandwidth_hz; raise the bandwidth")
    if channel.backend == "udp" and channel.max_bps * grouping.transmit_s < LEAST_BITS:
        raise BadInput(f"channel.max_bps times grouping.transmit_s must be {LEAST_BITS:,} bits or more, to time a link")


def station_parts(
    scenario: Scenario, seeds: Sequence[int], parts: Sequence[Part], stations: Mapping[str, type[Station]], **more: Any
) -> list[Part]:
    """A station for each UE and node, with a new key for each link. `more` is what the job adds to their settings."""
    channel, grouping, network = scenario.channel, scenario.grouping, scenario.network
    keys = [[secrets.token_hex(32) for _ in range(network.nodes + 1)] for _ in range(network.ues)]
    # Nothing is known of a link until it is used, so each looks as good as a link can be, and gets tried.
    best_sinr = float(shannon_sinr(channel.max_bps / channel.bandwidth_hz))
    level_w = grouping.budget_of(0) / grouping.power_levels

    def station(part: Part, index: int) -> Part:
        own = keys[index] if part.kind == "ue" else [of_ue[index] for of_ue in keys]
        end = EndSettings(
            index=index,
            slot_s=grouping.slot_s,
            transmit_s=grouping.transmit_s,
            max_bps=channel.max_bps,
            options=channel.options,
            keys=dict(enumerate(own)),
        )
        settings = stations[part.kind].Settings(
            role=part.describe(index, seeds),
            backend=channel.backend,
            end=end,
            macro=network.nodes,
            candidates=grouping.candidates,
            level_w=level_w,
            best_gain=best_sinr * channel.noise_w / level_w,
            power_hook=channel.power_hook,
            radio_s=scenario.clock.radio_s,
            **more,
        )
        return Part(part.kind, stations[part.kind], settings, [index], imports=part.imports)

    without_radio = [part for part in parts if part.kind not in stations]
    return [station(part, index) for part in parts if part.kind in stations for index in part.indices] + without_radio
