"""Radios in two ends: one inside each UE, and one inside each node."""
