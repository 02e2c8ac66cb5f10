"""The receiver of bursts, on streams that are made here, with no GNU Radio."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgebed_channel.radios.bursts import PERIOD, Frame

NOISE = 1e-5
OWNER = np.arange(4).repeat(5)


def noise(rng, count):
    return NOISE * (rng.standard_normal(count) + 1j * rng.standard_normal(count)) / np.sqrt(2)


def through_the_air(rng, frame, snr, delay=0.0, offset=0.0, skew=0):
    """Each UE has its own phase, its own frequency offset up to `offset`, and a lag of up to `skew`."""
    items = frame.items(4, NOISE * np.sqrt(snr))
    sent = np.pad(items[:, :4] * items[:, 4:], ((0, int(delay) + 200), (0, 0))).astype(complex)
    lag = delay + rng.integers(0, skew + 1, 4)
    sent = np.fft.ifft(
        np.fft.fft(sent, axis=0) * np.exp(-2j * np.pi * np.fft.fftfreq(len(sent))[:, None] * lag), axis=0
    )
    turns = np.arange(len(sent))[:, None] * offset * rng.choice([-1, 1], 4) + rng.random(4)
    return (sent * np.exp(2j * np.pi * turns)).sum(1) + noise(rng, len(sent))


def receive(frame, stream):
    start = frame.find(stream)
    return np.full(len(frame.owner), np.nan) if start is None else frame.snr(stream[start:])


def error_db(measured, snr):
    return np.abs(10 * np.log10(measured / snr))


def test_samples_are_within_full_scale():
    assert 0.99 < np.abs(Frame(OWNER, np.random.default_rng(1)).items(4, np.full(20, 0.01))).max() <= 1


@given(st.integers(0, 2**32), st.floats(0, 5000), st.floats(0, 0.002), st.integers(0, 5))
def test_each_burst_is_found_at_any_delay_and_offset(seed, delay, offset, skew):
    rng = np.random.default_rng(seed)
    frame, snr = Frame(OWNER, rng), 10 ** rng.uniform(1, 4, 20)
    assert error_db(receive(frame, through_the_air(rng, frame, snr, delay, offset, skew)), snr).max() < 1.5


@pytest.mark.parametrize("snr_db", [-3, 10, 80])
def test_the_measured_snr_has_no_bias(snr_db):
    rng, snr = np.random.default_rng(1), np.full(20, 10 ** (snr_db / 10))
    frames = [Frame(OWNER, rng) for _ in range(60)]
    measured = [receive(frame, through_the_air(rng, frame, snr, 20, 0.001)) for frame in frames]
    assert np.mean(measured) == pytest.approx(snr[0], rel=0.03)


@given(st.integers(0, 2**32), st.sampled_from(["drop", "zeros", "noise", "jam", "repeat"]), st.integers(1, 12 * PERIOD))
def test_a_damaged_stream_gives_no_wrong_figure(seed, damage, count):
    rng = np.random.default_rng(seed)
    frame, snr = Frame(OWNER, rng), 10 ** rng.uniform(1, 6, 20)
    stream, at = through_the_air(rng, frame, snr, 100, 0.001), rng.integers(frame.length)
    middle = {
        "drop": [],
        "zeros": np.zeros(count),
        "noise": noise(rng, count),
        "jam": 30 * noise(rng, count),
        "repeat": np.tile(stream[at : at + count], 2),
    }[damage]
    measured = receive(frame, np.concatenate([stream[:at], middle, stream[at + count :], noise(rng, 2 * count)]))
    assert not (error_db(measured, snr) > 2).any()


def test_noise_an_earlier_frame_and_a_silent_ue_are_unmeasured():
    rng, snr = np.random.default_rng(1), np.full(20, 1e4)
    earlier, frame = Frame(OWNER, rng), Frame(OWNER, rng)
    for stream in (noise(rng, 50_000), np.zeros(9000, complex), through_the_air(rng, earlier, snr, 4000)):
        assert frame.find(stream) is None
    measured = receive(frame, through_the_air(rng, frame, snr * (OWNER != 2)))
    assert (np.isnan(measured) == (OWNER == 2)).all()


def test_a_burst_that_clips_the_receiver_is_unmeasured():
    rng, snr = np.random.default_rng(1), np.where(OWNER == 1, 2 / NOISE**2, 100)
    frame = Frame(OWNER, rng)
    clipped = through_the_air(rng, frame, snr).view(float).clip(-1, 1).view(complex)
    assert (np.isnan(receive(frame, clipped)) == (OWNER == 1)).all()
