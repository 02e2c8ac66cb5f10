"""What every role shares: scenarios, the wire, random streams and the formulas of both jobs."""
