"""The papers' optimisers."""

import warnings

import numpy as np

from motionsim.circular import Array
from observers.fitting.surface import Point, Surface, highest


def by_cma(objective: Surface, starts: list[Array], generator: np.random.Generator) -> list[Point]:
    with warnings.catch_warnings(action="ignore"):
        import cma

    def run(start: Array) -> Point:
        options = {
            # Its own seed option would reseed NumPy for the whole process.
            "seed": np.nan,
            "randn": lambda *shape: generator.standard_normal(shape),
            "tolfun": 1e-3,
            "maxfevals": 20_000,
            "verbose": -9,
        }
        best = Point(objective.value(start), start)
        strategy = cma.CMAEvolutionStrategy(np.resize(start, max(len(start), 2)), 0.7, options)
        while not strategy.stop():
            offspring = np.array(strategy.ask())
            wanted = offspring[:, : len(start)]
            allowed = wanted.clip(objective.lower, objective.upper)
            points = [Point(objective.value(position), position) for position in allowed]
            outside = ((wanted - allowed) ** 2).sum(axis=1)
            strategy.tell(
                list(offspring), [o - p.value for o, p in zip(outside, points, strict=True)]
            )
            best = highest([best, *points])
        return best

    return [run(start) for start in starts]


def by_nelder_mead(objective: Surface, starts: list[Array]) -> list[Point]:
    from scipy.optimize import Bounds, minimize

    def run(start: Array) -> Point:
        steps = np.diag(np.where(start + 0.5 > objective.upper, -0.5, 0.5))
        result = minimize(
            lambda position: -objective.value(position),
            start,
            method="Nelder-Mead",
            bounds=Bounds(objective.lower, objective.upper),
            options={
                "initial_simplex": np.vstack([start, start + steps]),
                "adaptive": len(start) > 2,
                "xatol": 1e-2,
                "fatol": 1e-4,
                "maxfev": 1000 * len(start),
            },
        )
        return Point(-result.fun, result.x)

    return [run(start) for start in starts]
