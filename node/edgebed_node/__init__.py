"""An edge node: its compute queue and, at the macro station, the trusted server."""
