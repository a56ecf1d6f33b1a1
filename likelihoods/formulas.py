"""Evidence given by a formula: the von Mises, and users' own."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Literal

import numpy as np

from likelihoods.curves import Curves, FlatCurves, MatrixCurves, shifted
from likelihoods.evidence import Evidence, Source, Stimulus, add_source
from likelihoods.parameter import Parameter
from motionsim import InputError
from motionsim._support.errors import check_word, unknown
from motionsim.circular import BINS, Array, log_normalise, log_von_mises

Formula = Callable[..., Array]
VON_MISES = "von-mises"
_SHAPES = {"rotation": (BINS,), "none": (BINS, BINS)}


class VonMisesEvidence(Evidence):
    def curves(self, stimuli: Sequence[Stimulus], shares: Array, **values: Any) -> Curves:
        kappas = values["kappa_evidence"] + np.zeros(len(stimuli))
        return shifted(log_von_mises(0, kappas), kappas)


_KAPPA = Parameter("kappa_evidence", (1, 40), per="stimulus", unit="concentration")
add_source(Source(VON_MISES, VonMisesEvidence, (_KAPPA,)))


class FormulaEvidence(Evidence):
    def __init__(self, name: str, formula: Formula, symmetry: str, banks: Any = None) -> None:
        self._name, self.formula, self._shape = name, formula, _SHAPES[symmetry]

    def curves_of(self, stimulus: Stimulus, *_: Any, **values: Any) -> Curves:
        logs = np.asarray(self.formula(stimulus, **values), float)
        if logs.shape != self._shape or not np.isfinite(logs).all():
            raise InputError(
                f'The source "{self._name}" must return finite log densities of shape '
                f"{self._shape}; at {values} it gave shape {logs.shape}, from {logs.min():g} to "
                f"{logs.max():g}."
            )
        logs = log_normalise(logs)
        if logs.ndim == 2 and (logs == logs[0]).all():  # the same for any direction
            return FlatCurves()
        return shifted(logs[None]) if logs.ndim == 1 else MatrixCurves(logs)


def evidence_source(
    name: str,
    parameters: Sequence[Parameter] = (),
    symmetry: Literal["rotation", "none"] = "rotation",
) -> Callable[[Formula], Formula]:
    """Register `function(stimulus, **values)` as the source of evidence `+name`.

    The function gets a `Stimulus` and a number for each parameter. It returns the log density of
    the evidence on 360 bins, at any scale. The observer's likelihood is that same density.

    Args:
        name: The word in observers' names.
        parameters: What is fitted. Give `per="stimulus"` for a value at each coherence.
        symmetry: With "rotation", the density is for motion at 0°, and is turned to other
            directions; it need not be mirror-symmetric. With "none", return one for every
            direction, as (direction, evidence).

    Returns:
        A decorator, which tries the function at typical values.
    """
    check_word(name)
    if symmetry not in _SHAPES:
        raise unknown("symmetry", symmetry, _SHAPES)
    if any(parameter.components for parameter in parameters):
        raise InputError(f'The parameters of the source "{name}" must each be one number.')

    def register(formula: Formula) -> Formula:
        build = partial(FormulaEvidence, name, formula, symmetry)
        build().curves_of(Stimulus(0.12), **{p.name: p.middle for p in parameters})
        turns = symmetry == "rotation"
        add_source(
            Source(name, build, tuple(parameters), rotates=turns, mirrors=False, warps=turns)
        )
        return formula

    return register
