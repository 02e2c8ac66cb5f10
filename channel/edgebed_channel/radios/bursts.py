"""Bursts that sound links, and the receiver that finds and measures them in a free-running stream.

A frame is a row of periods. Three are quiet, and give the noise. Each of the others holds one burst: a preamble
that is drawn afresh for that link and frame. So whatever matches it is that UE's, and is not left from an
earlier frame. The receiver finds where the frame starts, then each UE's own time and frequency offset, then each
burst's power. A burst that it does not find, or that its preamble and the noise do not explain, is NaN.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from edgebed_core.arrays import Array

LENGTH = 128  # samples in a preamble
MARGIN = 8  # silent samples on each side of it
PERIOD = LENGTH + 2 * MARGIN
STEP = np.pi / 3  # of a preamble's phase
SKEW = 6  # samples by which one UE may lead or lag the others
TAPS = np.array([-1, 0, 1])  # a delay of part of a sample spreads a burst over its neighbours
SEARCHED = 12  # bursts that are used to find a frame
FOUND = 20.0  # a burst's energy over the noise in one sample; noise alone passes it a few times in a million
DISTORTION = 0.05  # the share of a burst's power that its preamble may leave unexplained


class Frame:
    """One burst for each entry of `owner`, which is the UE that sends it."""

    def __init__(self, owner: Array, rng: np.random.Generator) -> None:
        self.owner = owner
        periods = len(owner) + 3
        self.length = periods * PERIOD
        quiet = np.array([0, periods // 2, periods - 1])
        self._quiet_at = quiet * PERIOD + MARGIN
        self._burst_at = np.delete(np.arange(periods), quiet) * PERIOD + MARGIN
        # A walk in phase has a constant envelope. Adding neighbours keeps that, and empties the edge of the band,
        # where a radio's filters would smear a burst into the quiet periods.
        walk = np.exp(1j * STEP * rng.choice([-1, 1], (len(owner), LENGTH - 1)).cumsum(1))
        walk = np.pad(walk, ((0, 0), (1, 1)))
        self._preamble = (walk[:, 1:] + walk[:, :-1]) / (2 * np.cos(STEP / 2))

    def items(self, ues: int, path_amplitude: Array) -> Array:
        """`[sample, ue]`, with a last column for the path that each burst is meant to take."""
        items = np.zeros((self.length, ues + 1), "<c8")
        at = self._burst_at[:, None] + np.arange(LENGTH)
        items[at, self.owner[:, None]] = 0.999 * self._preamble  # rounding must not pass full scale
        items[at, ues] = path_amplitude[:, None] / 0.999
        return items

    def find(self, stream: Array) -> int | None:
        """Where the frame starts, if all of it is in `stream`."""
        starts = len(stream) - self.length + 1
        some = np.arange(0, len(self.owner), -(-len(self.owner) // SEARCHED))
        match = _match(_cut(stream, self._burst_at[some], starts + LENGTH - 1), self._preamble[some]).sum(0)
        # Against noise or another burst, each match is exponential with a mean below 2.5 / LENGTH.
        by_chance = (len(some) + 4 * np.sqrt(len(some)) + 14) * 2.5 / LENGTH
        return int(match.argmax()) if match.max() > by_chance else None

    def snr(self, stream: Array) -> Array:
        """Each burst's power over the noise's, in a stream that begins with the frame."""
        quiet = _power(_cut(stream, self._quiet_at, LENGTH))
        if not quiet.max() < 2 * quiet.min():  # something else was heard, or samples were lost
            return np.full(len(self.owner), np.nan)
        noise = quiet.mean()
        power, unexplained = self._fit(self._tuned(self._timed(stream)))
        power -= noise * len(TAPS) / LENGTH
        found = power * LENGTH > (FOUND - len(TAPS)) * noise
        explained = (unexplained > noise / 2) & (unexplained < 1.6 * noise + DISTORTION * power)
        # Clipping keeps a preamble's shape and takes its power.
        around = _cut(stream, self._burst_at, LENGTH)
        clipped = (np.maximum(abs(around.real), abs(around.imag)) >= 0.99).any(1)
        return np.where(found & explained & ~clipped, power / _power(self._preamble) / noise, np.nan)

    def _timed(self, stream: Array) -> Array:
        """The samples of each burst, at the time that suits all of its owner's bursts best."""
        match = _match(_cut(stream, self._burst_at - SKEW, LENGTH + 2 * SKEW), self._preamble)
        return _cut(stream, self._burst_at - SKEW + self._by_owner(match).argmax(1), LENGTH)

    def _tuned(self, bursts: Array) -> Array:
        """Take out each owner's frequency offset, which shows as a turn between the two halves of a burst."""
        first, second = (bursts * self._preamble.conj()).reshape(-1, 2, LENGTH // 2).sum(2).T
        turn = np.angle(self._by_owner(second * first.conj())) / (LENGTH // 2)
        return bursts * np.exp(-1j * turn[:, None] * np.arange(LENGTH))

    def _fit(self, bursts: Array) -> tuple[Array, Array]:
        """The power of each burst that its preamble explains, by least squares, and the power that is left."""
        shifted = np.pad(self._preamble, ((0, 0), (1, 1)))[:, 1 + np.arange(LENGTH)[:, None] - TAPS]
        adjoint = shifted.conj().mT
        fitted = (shifted @ np.linalg.solve(adjoint @ shifted, adjoint @ bursts[:, :, None]))[:, :, 0]
        return _power(fitted), _power(bursts - fitted)

    def _by_owner(self, values: Array) -> Array:
        """For each burst, the sum over all the bursts of its owner."""
        return (self.owner[:, None] == self.owner) @ values


def _cut(stream: Array, starts: Array, length: int) -> Array:
    return sliding_window_view(stream, length)[starts].astype(complex)


def _power(samples: Array) -> Array:
    return np.mean(samples.real**2 + samples.imag**2, 1)


def _match(samples: Array, preamble: Array) -> Array:
    """`[burst, lag]`: the share of the energy in each window that the preamble explains, from 0 to 1."""
    lags, size = samples.shape[1] - LENGTH + 1, 1 << (samples.shape[1] - 1).bit_length()
    correlation = np.fft.ifft(np.fft.fft(samples, size) * np.fft.fft(preamble, size).conj())[:, :lags]
    running = np.pad(samples.real**2 + samples.imag**2, ((0, 0), (1, 0))).cumsum(1)
    # The floor is the rounding of the running sum, which would otherwise pass for a match in a silent window.
    energy = running[:, LENGTH:] - running[:, :lags] + 1e-13 * running[:, -1:] + 1e-300
    return (correlation.real**2 + correlation.imag**2) / (LENGTH * energy)
