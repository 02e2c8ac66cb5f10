"""Tasks with deadlines, which each UE computes itself or sends to nodes."""
