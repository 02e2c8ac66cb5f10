"""What a node can tell of a link's quality. It changes what is observed, never what is earned."""

from collections.abc import Sequence

import numpy as np

from edgebed_channel.radios.emulator import sounded_w
from edgebed_core.arrays import Array
from edgebed_core.scenario import Scenario
from edgebed_core.streams import Draws, ue_streams


class Measurement:
    def __init__(self, scenario: Scenario, seeds: Sequence[int]) -> None:
        self._scenario, self._settings = scenario, scenario.feedback
        if self._settings.noise_db:
            streams = ue_streams(seeds, scenario.network.ues, "measurement")
            shape = (scenario.grouping.candidates, scenario.channel.bands)
            self._errors = Draws(streams, shape, np.random.Generator.standard_normal)

    def measure(self, quality: Array, power_w: Array) -> Array:
        """The reported SINR for each watt of every `[entity, candidate, band]`; NaN where none is measured."""
        settings = self._settings
        if settings.noise_db or settings.step_db:
            sent_w = sounded_w(self._scenario, power_w)
            with np.errstate(divide="ignore"):  # a link on which nothing is heard stays at 0
                sinr_db = 10 * np.log10(quality * sent_w)
            if settings.noise_db:
                sinr_db = sinr_db + settings.noise_db * self._errors.next()
            if settings.step_db:
                sinr_db = settings.step_db * np.floor(sinr_db / settings.step_db)
            quality = 10 ** (sinr_db / 10) / sent_w
        return quality if settings.pilots else np.where(power_w > 0, quality, np.nan)
