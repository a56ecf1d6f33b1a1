"""What can still be known when sensory and motor noise cannot be separated."""

import numpy as np
from scipy.optimize import approx_fprime

from motionsim.circular import Array, kappa_from_resultant, resultant_length, von_mises
from observers.fitting.objective import Objective
from observers.fitting.profiles import covariance
from observers.fitting.record import FittedValue
from observers.fitting.subjects import Subjects
from observers.model.conditions import condition_name
from observers.pipeline.responses import KAPPA_MOTOR

_STEP = 1e-3  # on the search scale


def overall_precision(
    fitted: list[FittedValue], objective: Objective, position: Array, subjects: Subjects | None
) -> list[tuple[str, float, float]]:
    """For each stimulus: its name, the κ of both noises together, and that κ's error."""
    if not any(row.parameter == KAPPA_MOTOR.name and row.inseparable_from for row in fitted):
        return []
    space, model = objective.space, objective.model

    def kappas(position: Array) -> Array:
        values, lengths = space.values(position), []
        for part_model in model.parts:
            by_name = part_model.part.values(values)
            sensory = part_model.percepts.kappa_evidence.with_slopes(by_name).value
            motor = by_name[KAPPA_MOTOR.name].value
            lengths.append(
                resultant_length(von_mises(0, sensory)) * resultant_length(von_mises(0, motor))
            )
        return kappa_from_resultant(np.concatenate(lengths))

    steps = space.steps_from(position, _STEP)
    slopes = approx_fprime(position, kappas, steps).reshape(-1, len(position))
    spread = covariance(objective.slope(position).information)
    errors = np.sqrt(np.einsum("sa,ab,sb->s", slopes, spread, slopes))
    if subjects:
        shared = slopes[:, subjects.is_shared]
        between = np.einsum("sa,ab,sb->s", shared, subjects.covariance, shared)
        errors = np.maximum(errors, np.sqrt(between))

    design, names, first_case = model.design, [], 0
    splits = design.conditions.splits
    columns = list(dict.fromkeys([*splits.viewer, *splits.columns[KAPPA_MOTOR.name]]))
    columns = [name for name in columns if design.table[name].nunique() > 1]
    for part in design.parts:
        levels = design.table[columns].iloc[design.row_of_case[first_case]]
        names += [
            condition_name([coherence, *dict(changes).values(), *levels])
            for coherence, changes in part.stimuli
        ]
        first_case += len(part)
    return list(zip(names, kappas(position).tolist(), errors.tolist(), strict=True))
