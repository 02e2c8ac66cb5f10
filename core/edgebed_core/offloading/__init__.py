"""The formulas of the offloading job (Chen et al.) and the training that it offloads."""
