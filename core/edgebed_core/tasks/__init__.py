"""Tasks with deadlines: what UEs, nodes and the channel all need to know of them."""
