"""Waves of unknown frequency and pulses at an unknown place, against least squares on a fine grid."""

import numpy as np
import pytest

import symcrlb as sc


def in_noise(mean, parameters, assume):
    return sc.Model(
        parameters=parameters.split(),
        assume=assume,
        let={"mu": mean},
        pdf="phi(x - mu)",
        support="(-oo, oo)",
        design={"columns": ["t"]},
    )


def best_frequency(t, x):
    def residual(w):
        columns = np.c_[np.cos(w * t), np.sin(w * t)]
        return np.sum((x - columns @ np.linalg.lstsq(columns, x, rcond=None)[0]) ** 2)

    return min(np.arange(0.05, 3.1, 1 / np.ptp(t)), key=residual)


@pytest.mark.parametrize(
    ("mean", "parameters", "assume", "frequency", "size"),
    [
        ("A cos(w t + f)", "A w f", ["A > 0"], lambda w: w, 400),
        ("A cos(w t + f)", "A w f", ["A > 0", "0 < w < pi", "-pi < f < pi"], lambda w: w, 2100),
        ("A sin(2 pi (t - f)/w)", "A w f", ["A > 0", "w > 0"], lambda w: 2 * np.pi / w, 300),
        ("A cos(pi t sin(w)) + f sin(pi t sin(w))", "A w f", ["0 < w < pi/2"], lambda w: np.pi * np.sin(w), 300),
    ],
)
def test_a_weak_tone_is_found(mean, parameters, assume, frequency, size):
    t = np.arange(size)
    x = (0.6 * np.cos(2.1 * t + 1) + np.random.default_rng(size).normal(size=size)).round(3)
    fit = sc.fit(in_noise(mean, parameters, assume), {"t": t, "x": x}, alpha=0)
    assert frequency(float(fit.estimate["w"])) == pytest.approx(best_frequency(t, x), abs=1 / size)


@pytest.mark.parametrize(
    ("mean", "parameters", "assume"),
    [("10 + A exp(-(t - u)^2/18)", "A u", ["A > 0"]), ("c + A exp(-(t - u)^2/(2 w^2))", "c A u w", ["w > 0"])],
)
def test_a_short_pulse_is_found(mean, parameters, assume):
    t = np.arange(400, 1000)
    x = (10 + 3 * np.exp(-((t - 811.3) ** 2) / 18) + np.random.default_rng(1).normal(size=len(t))).round(3)
    matched = max(t, key=lambda u: (x - 10) @ np.exp(-((t - u) ** 2) / 18))
    fit = sc.fit(in_noise(mean, parameters, assume), {"t": t, "x": x}, alpha=0)
    assert float(fit.estimate["u"]) == pytest.approx(matched, abs=1)
    assert "spike" not in str(fit)
