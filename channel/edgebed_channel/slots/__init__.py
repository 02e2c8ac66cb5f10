"""The grouping job, slot by slot."""
