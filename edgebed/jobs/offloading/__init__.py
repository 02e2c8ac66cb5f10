"""A controller decides where each client trains."""
