"""Modifiers of what the senses deliver."""

import numpy as np

from likelihoods import Parameter
from likelihoods.curves import Curves
from motionsim.circular import BINS, DEGREES, Array
from observers.pipeline.modifiers import Modifier, add_modifier, needs_directions
from observers.trials import Trials


def power_law(coherence: Array, gain: Array, exponent: Array) -> Array:
    """In place of a value for each coherence."""
    return np.minimum(gain * coherence**exponent, 1e6)


_GAIN = Parameter("gain", (5, 300), (0, 1e6), per="dots", unit="value at full coherence")
_EXPONENT = Parameter("exponent", (0.8, 2), (0.05, 6), most=20, small=1, least=0.01)
add_modifier(Modifier("power-law", "coherence", power_law, (_GAIN, _EXPONENT), None))


def sensory_direction(period: int, anisotropy: float) -> Array:
    """F(θ) = ∫ f at each bin, for f ∝ exp(anisotropy·cos 4θ) with mean 1 (Wei & Stocker 2015)."""
    density = np.exp(anisotropy * np.cos(np.radians(4 * DEGREES * period / BINS)))
    harmonics = np.fft.rfft(density / density.mean())
    orders = np.arange(1, len(harmonics))
    integral = np.append(0, harmonics[1:] / (1j * np.radians(orders)))
    return DEGREES + np.fft.irfft(integral, BINS)


def efficient(curves: Curves, period: int, anisotropy: float) -> Curves:
    """The senses work on F(θ), so they are most precise where f is largest."""
    return curves.warped(sensory_direction(period, anisotropy))


_ANISOTROPY = Parameter.signed("anisotropy", 0.5, most=3)
add_modifier(
    Modifier(
        "efficient",
        "evidence",
        efficient,
        (_ANISOTROPY,),
        {"anisotropy": 0},
        ({"anisotropy": -0.5}, {"anisotropy": 0.5}),
        effort=0.5,
        turn=90,
        needs=needs_directions,
    )
)


def opposite(p_opposite: float) -> dict[int, float]:
    """How often the stimulus is seen turned by each angle."""
    return {0: 1 - p_opposite, BINS // 2: p_opposite}


def _needs_motion(trials: Trials) -> str | None:
    return None if trials.period == 360 else "directions, since an orientation has no opposite"


_P_OPPOSITE = Parameter.probability("p_opposite", (0.02, 0.2))
add_modifier(
    Modifier(
        "opposite",
        "direction",
        opposite,
        (_P_OPPOSITE,),
        {"p_opposite": 0},
        ({"p_opposite": 0.2},),
        effort=0.3,
        needs=_needs_motion,
    )
)
