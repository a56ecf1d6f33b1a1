"""Errors of fitted values that the likelihood bears out, and what can be known without them."""

from dataclasses import replace

import numpy as np
from scipy.optimize import approx_fprime

from likelihoods.parameter import Parameter, from_scale
from motionsim.circular import Array, kappa_from_resultant, resultant_length, von_mises
from observers.fitting.climb import Point, climb
from observers.fitting.objective import Objective
from observers.fitting.profiles import Z_95, covariance, profile_interval
from observers.fitting.record import FittedValue, key_of_value
from observers.fitting.space import Space
from observers.pipeline.reports import KAPPA_MOTOR
from observers.prediction.design import Design, condition_name

_LOPSIDED = 2.0  # ratio of an interval's two sides, past which the error is the longer one's


def fitted_values(design: Design, space: Space, position: Array) -> list[FittedValue]:
    """With no errors yet."""
    at_bound = np.zeros(len(space.entries), bool)
    at_bound[space.free] = (position <= space.lower) | (position >= space.upper)
    columns = space.entries, space.flat_values(position).tolist(), at_bound.tolist(), space.free
    return [
        FittedValue(
            p.name,
            condition,
            value,
            np.nan,
            bound,
            not free,
            np.nan,
            np.nan,
            "",
            ",".join(design.columns[p.name]),
        )
        for (p, condition), value, bound, free in zip(*columns, strict=True)
    ]


def with_errors(
    fitted: list[FittedValue], guide: Objective, position: Array, found: list[Point]
) -> list[FittedValue]:
    """With profile-likelihood intervals, and the errors that follow from them."""
    if not position.size:
        return fitted
    space, fitted = guide.space, list(fitted)
    top = climb(guide, position, 1e-3)  # on a rough guide it lies a little to one side
    information = guide.slope(top.position).information
    rivals = [
        point for point in found + _swapped(guide, top) if point.value > top.value - Z_95**2 / 2
    ]
    entries = np.flatnonzero(space.free)
    for at, entry in enumerate(entries):
        interval = profile_interval(guide, top, information, at, rivals)
        parameter, own = space.entries[entry][0], fitted[entry]
        closed = np.array([space.lower[at], space.upper[at]])
        reached = np.array([interval.low <= closed[0], interval.high >= closed[1]])
        ends = np.array([interval.low, interval.high]) + position[at] - top.position[at]
        ends[np.abs(ends - position[at]) < 1e-5] = position[at]  # a step in the likelihood
        low, high = _limits(
            parameter, from_scale(parameter, np.where(reached, closed, ends.clip(*closed))), reached
        )
        sides = sorted([own.value - low, high - own.value])
        error = (sides[1] if sides[1] > _LOPSIDED * sides[0] else np.mean(sides)) / Z_95
        if reached.all() or interval.split:
            error = np.inf
        partners = (fitted[entries[other]] for other in interval.moved if np.isinf(error))
        fitted[entry] = replace(
            own,
            se=np.nan if own.at_bound else float(error),
            ci_low=min(low, own.value),
            ci_high=max(high, own.value),
            inseparable_from=", ".join(
                key_of_value(each.parameter, each.condition) for each in partners
            ),
        )
    return fitted


def _limits(parameter: Parameter, ends: Array, reached: Array) -> tuple[float, float]:
    """Where the search's bound was reached, the interval runs on as far as a value can."""
    least = -np.inf if parameter.limits[0] < 0 else parameter.limits[0]
    most = 1.0 if parameter.is_probability else np.inf
    return tuple(np.where(reached, [least, most], ends).tolist())


def _swapped(guide: Objective, top: Point) -> list[Point]:
    """Sensory and motor noise can change places exactly, however many trials there are."""
    values = guide.space.values(top.position)
    if not {"kappa_evidence", KAPPA_MOTOR.name} <= values.keys():
        return []
    evidence, motor = values["kappa_evidence"], values[KAPPA_MOTOR.name]
    if evidence.size != motor.size:
        return []
    position = guide.space.position(values | {"kappa_evidence": motor, KAPPA_MOTOR.name: evidence})
    return [Point(guide.value(position), position)]


def overall_precision(
    fitted: list[FittedValue], guide: Objective, position: Array
) -> list[tuple[str, float, float]]:
    """If motor noise trades freely with the evidence: each stimulus's κ for the two together."""
    space, predictor = guide.space, guide.predictor
    if not any(each.parameter == KAPPA_MOTOR.name and each.inseparable_from for each in fitted):
        return []
    pairs = list(zip(predictor.models, predictor.design.parts, strict=True))

    def kappas(position: Array) -> Array:
        values, lengths = space.values(position), []
        for model, part in pairs:
            own = part.own(values)
            sensory, motor = model.kappa_evidence(own), own[KAPPA_MOTOR.name]
            lengths.append(
                resultant_length(von_mises(0, sensory)) * resultant_length(von_mises(0, motor))
            )
        return kappa_from_resultant(np.concatenate(lengths))

    steps = np.where(position + 1e-3 > space.upper, -1e-3, 1e-3)
    slopes = approx_fprime(position, kappas, steps).reshape(-1, len(position))
    spread = covariance(guide.slope(position).information)
    errors = np.sqrt(np.einsum("sa,ab,sb->s", slopes, spread, slopes))
    table, columns = predictor.design.trials.table, predictor.design.columns[KAPPA_MOTOR.name]
    names = [
        condition_name([coherence, *dict(changes).values(), *table[columns].iloc[part.rows[0]]])
        for model, part in pairs
        for coherence, changes in model.stimuli
    ]
    return list(zip(names, kappas(position).tolist(), errors.tolist(), strict=True))
