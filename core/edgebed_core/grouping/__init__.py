"""The formulas and strategies of the grouping game (Li et al.)."""
