"""Where the clients' data went, from the journal of what the nodes received."""

from collections import Counter

from edgebed.audit.claim import Claim, claim, counted
from edgebed.runs.folder import Run

CARRIERS = {"offloading": "Delivery", "federated_air": "ShardIn"}  # the kind of message that holds a shard


def shards(run: Run) -> dict[str, Claim]:
    """Nothing for a run that trained no model, or that kept no journal."""
    scenario = run.scenario
    if not (scenario.federated.enabled and scenario.record.links and run.summary["format"] > 1):
        return {}
    journeys = Counter([*_through_the_channel(run), *_over_real_links(run)])
    trusted = {scenario.network.nodes, *(scenario.federated.trusted_nodes if scenario.federated.over_air else ())}
    evidence = []
    for (client, node), count in sorted(journeys.items()):
        standing = "trusted" if node in trusted else "NOT trusted"
        evidence.append(f"ue-{client}'s shard went to node-{node}, which is {standing}, {counted(count, 'time')}")
    leaked = any(node not in trusted for _, node in journeys)
    return {"shards": claim("fail" if leaked else "pass", *(evidence or ["no shard left its client"]))}


def _through_the_channel(run: Run) -> list[tuple[int, int]]:
    """The client and the node, for each shard that was handed over."""
    job = run.scenario.jobs[-1]
    name = f"messages/{job}/received/{CARRIERS[job]}"
    if not (run.path / f"{name}.parquet").exists():
        return []
    rows = run.table(name).query("payload > 0")
    if "cpu_units" in rows:  # without units, a delivery is a model
        rows = rows.query("cpu_units > 0")
    return list(zip(rows.sender.tolist(), rows.receiver.tolist()))


def _over_real_links(run: Run) -> list[tuple[int, int]]:
    """The same for each shard of which a node, trusted or not, says that it got any piece."""
    name = "messages/federated_air/sent/PiecesIn"
    if not (run.path / f"{name}.parquet").exists():
        return []
    rows = run.table(name).query("private").drop_duplicates(["receiver", "sender", "opened"])
    return list(zip(rows.receiver.tolist(), rows.sender.tolist()))
