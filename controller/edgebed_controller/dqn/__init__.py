"""The two deep Q-networks. Importing either loads torch."""
