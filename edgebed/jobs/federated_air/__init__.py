"""Federated rounds whose shards and models cross the same air as the other UEs' streams."""
