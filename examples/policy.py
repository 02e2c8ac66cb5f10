"""A policy of your own: edgebed run battery-3 --set offloading.policy=examples/policy.py:Thrifty"""


class Thrifty:
    """Train locally only when the battery can pay, and an even share of the band and server would be slower."""

    def __init__(self, settings, rng):
        self.settings = settings

    def decide(self, round):
        settings = self.settings
        load_s = round.upload_s / settings.bandwidth_units + round.server_s / settings.cpu_units
        # A flag for each client. edgebed finds the best split of the units among those that offload.
        return (settings.clients * load_s < round.local_s) | (round.local_j > 0.9 * round.battery_j)
