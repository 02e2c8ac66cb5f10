"""A UE that has tasks: its queues, what it knows of its links and nodes, and the policies that place them."""
