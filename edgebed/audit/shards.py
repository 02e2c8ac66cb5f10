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
    job = scenario.jobs[-1]
    name, journeys = f"messages/{job}/received/{CARRIERS[job]}", Counter[tuple[int, int]]()
    if (run.path / f"{name}.parquet").exists():
        rows = run.table(name).query("payload > 0")
        if "cpu_units" in rows:  # without units, a delivery is a model
            rows = rows.query("cpu_units > 0")
        journeys.update(zip(rows.sender.tolist(), rows.receiver.tolist()))
    trusted = {scenario.network.nodes, *(scenario.federated.trusted_nodes if scenario.federated.over_air else ())}
    evidence = []
    for (client, node), count in sorted(journeys.items()):
        standing = "trusted" if node in trusted else "NOT trusted"
        evidence.append(f"ue-{client}'s shard went to node-{node}, which is {standing}, {counted(count, 'time')}")
    leaked = any(node not in trusted for _, node in journeys)
    return {"shards": claim("fail" if leaked else "pass", *(evidence or ["no shard left its client"]))}
