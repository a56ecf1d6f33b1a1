"""Newton's method within bounds, with the information in place of the curvature.

The information comes with the gradient at no extra cost, so a climb takes about a fifth of the
steps that L-BFGS-B does. Distances are on the search scales, where 1 is about a factor of e.
"""

from collections.abc import Sequence

import numpy as np
from scipy.linalg.lapack import dgesv

from motionsim.circular import Array
from observers.fitting.surface import Point, Slope, Surface

LONGEST_STEP = 3.0
"""The furthest that any coordinate moves at once."""
_SHORTEST_REACH = 0.1
_BACKTRACKS, _SHRINK = 5, 3  # a step that goes downhill is shortened this often, by this factor
_RIDGE = 1e-4  # added to the curvature, so that a flat direction can be inverted
_HOPELESS = 0.003  # a step that would close only this share of the gap to the best known top
_LARGE_GAIN = 5.0  # nats; a step that gains more shows how far the curvature was overstated
_QUADRATIC_WITHIN = 30.0  # nats of a top, where the surface is about a quadratic
_AS_PROMISED = 0.3  # the share by which a step's promised gain may miss a known top's height
_CLEARLY_BENT = 0.05  # a smaller share of the expected change in the gradient may be only noise
_FLATTEST = 0.3  # the least share of the information that is taken for the curvature


def newton_step(surface: Surface, position: Array, slope: Slope, reach: float) -> Array:
    """The step to the top of a quadratic, which goes no further than `reach` along any axis."""
    gradient, curvature = slope
    moving = surface.unblocked(position, gradient)
    # This damping reins in coordinates on a plateau, and fades at the top.
    damped = curvature + np.diag(np.abs(gradient) / (2 * reach) + _RIDGE)
    while True:
        step = np.zeros(len(moving))
        if moving.any():
            step[moving] = dgesv(damped[moving][:, moving], gradient[moving])[2]
        blocked = moving & ~surface.unblocked(position, step)
        if not blocked.any():
            return step * min(1, reach / (np.abs(step).max() + 1e-300))
        moving &= ~blocked


def _corrected(curvature: Array, move: Array, observed: Array) -> Array:
    """The curvature, made to agree with how the gradient changed over the last move (BFGS)."""
    expected = curvature @ move
    if move @ observed > _CLEARLY_BENT * (move @ expected) > 0:
        return (
            curvature
            + np.outer(observed, observed) / (move @ observed)
            - np.outer(expected, expected) / (move @ expected)
        )
    return curvature


def _leads_to(top: Point, here: Point, step: Array, slope: Slope) -> bool:
    """Whether a step lands within a standard error of a known top, at about its height."""
    miss, rise = top.position - here.position - step, top.value - here.value
    as_promised = abs(rise - slope.gradient @ step / 2) < _AS_PROMISED * rise
    return as_promised and rise < _QUADRATIC_WITHIN and miss @ slope.information @ miss < 1


def climb(
    surface: Surface,
    start: Array,
    tolerance: float,
    steps: int = 60,
    known: Sequence[Point] = (),
    stalled: float = 0.0,
) -> Point:
    """Climb until a step is expected to gain less than `tolerance` nats.

    Args:
        surface: What to climb.
        start: From where.
        tolerance: In nats.
        steps: The most to take.
        known: Tops that were found before. It stops early if it is heading for one of them, or
            is crawling far below the best.
        stalled: On a rough surface, it also stops once a shortened step gains less than this.
    """
    gradient, information = surface.slope(start)
    here, curvature = Point(surface.value(start), start), information
    reach, share = LONGEST_STEP, 1.0
    best_known = max((top.value for top in known), default=-np.inf)
    for steps_left in reversed(range(steps)):
        slope = Slope(gradient, curvature)
        step = newton_step(surface, here.position, slope, reach)
        for top in known:
            if _leads_to(top, here, step, slope):
                return top
        worth_trying = max(tolerance, _HOPELESS * (best_known - here.value))
        for backtracks in range(_BACKTRACKS + 1):
            if gradient @ step / 2 < worth_trying or backtracks == _BACKTRACKS:
                return here
            position = (here.position + step).clip(surface.lower, surface.upper)
            if reach == LONGEST_STEP and steps_left and not backtracks:
                surface.slope(position)  # it will likely be needed, and brings the value with it
            if (there := surface.point(position)).value > here.value:
                break
            step = step / _SHRINK
        move, gain = there.position - here.position, there.value - here.value
        if not steps_left or (backtracks and gain < stalled):
            return there

        if backtracks:
            reach, share = max(2 * np.abs(step).max(), _SHORTEST_REACH), 1.0
        else:
            # Far from the top, the information overstates the curvature: measure by how much.
            measured = 2 * (gradient @ move - gain) / (move @ curvature @ move + 1e-300)
            share = min(max(share * measured, _FLATTEST), 1) if gain > _LARGE_GAIN else 1.0
            reach = min(2 * reach, LONGEST_STEP)
        here, earlier = there, gradient
        gradient, information = surface.slope(here.position)
        curvature = share * information
        if gain < _QUADRATIC_WITHIN:
            curvature = _corrected(curvature, move, earlier - gradient)
    return here
