"""A UE: its grouping learner and its part in federated rounds."""
