"""Refusing a fit to choices that are finer than the observer's bins can follow."""

import numpy as np

from motionsim import InputError
from motionsim.circular import Array
from observers.model.model import Model

_NARROW_KAPPA = 820.0  # a standard deviation of 2 bins, below which the bins bias it by over 3%
_CLOSE = 3.0  # bins from an edge between options, within which such evidence still makes errors


def check_resolved(model: Model, values: Array) -> None:
    structure = model.design.structure
    if not structure.response.resolves_fractions:
        return
    read_outs = [read_out for read_out in structure.rule.read_outs if read_out.uses_evidence]
    first_cases = np.cumsum([0, *map(len, model.design.parts)])
    for part_model, first_case in zip(model.parts, first_cases, strict=False):
        if all(map(part_model.is_finely_resolved, read_outs)):
            continue
        part, distances = part_model.part, part_model.edge_distances()
        kappas = part_model.percepts.shown_kappas(part.values(values)).value[part.stimulus]
        too_fine = (distances > 0) & (distances < _CLOSE) & (kappas > _NARROW_KAPPA)
        if too_fine.any():
            row = model.design.row_of_case[first_case + too_fine.argmax()]
            raise InputError(
                f"Subject {model.design.table['subject'].iloc[row]} tells directions apart more "
                f"finely than 2°, which the 1° bins of {structure.name} cannot follow. Use "
                "sensory, switching, bayes-map or bayes-mean, without +efficient, +per-dot or "
                "--dots: those are right at any precision."
            )
