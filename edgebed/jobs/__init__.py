"""What a run can do. Each job keeps its steps, tables, metrics, yardsticks and figures together."""
