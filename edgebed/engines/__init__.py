"""The two ways to run the same logic: in one process, or as a process for each role."""
