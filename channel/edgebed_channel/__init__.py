"""The channel: the air between the roles, the clock of the run, and its recorder."""
