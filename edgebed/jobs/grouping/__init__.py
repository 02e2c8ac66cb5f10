"""UEs stream work to groups of nodes."""
