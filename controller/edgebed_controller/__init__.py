"""The controller: who offloads in each round, and with what share of the band and the server."""
