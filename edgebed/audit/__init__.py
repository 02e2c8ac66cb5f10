"""Check a run's claims of decentralization."""
