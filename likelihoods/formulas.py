"""Evidence given by a formula: the von Mises, the projected normal, and users' own."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, Literal

import numpy as np

from likelihoods.curves import Curves, FlatCurves, MatrixCurves, SeparateCurves, shifted
from likelihoods.evidence import Evidence, Scene, Source, add_source
from likelihoods.parameter import Parameter
from likelihoods.stimulus import Stimulus
from likelihoods.vector import Clouds, ring_curves
from motionsim import InputError
from motionsim._support.errors import check_word, unknown
from motionsim.circular import BINS, Array, log_normalise, log_von_mises

Formula = Callable[..., Array]
VON_MISES = "von-mises"
_SHAPES = {"rotation": (BINS,), "none": (BINS, BINS)}


class VonMisesEvidence(Evidence):
    def curves(self, scene: Scene, values: Mapping[str, Any]) -> Curves:
        kappas = values[KAPPA_EVIDENCE.name]
        return shifted(log_von_mises(0, kappas), kappas)


class VectorEvidence(Evidence):
    """The projected normal: unit noise around a vector of length `sensitivity`."""

    def curves(self, scene: Scene, values: Mapping[str, Any]) -> Curves:
        unit = np.ones(len(scene.stimuli))
        clouds = Clouds(values[SENSITIVITY.name], unit, unit)
        return ring_curves(clouds, scene.shares, scene.ring_spacing)


KAPPA_EVIDENCE = Parameter("kappa_evidence", (1, 40), per="stimulus", unit="concentration")
SENSITIVITY = Parameter("sensitivity", (1, 6), (0, 100), per="stimulus", unit="standard deviations")
add_source(Source(VON_MISES, VonMisesEvidence, (KAPPA_EVIDENCE,), settings=()))
add_source(
    Source("vector", VectorEvidence, (SENSITIVITY,), curves="rings", settings=(), expects=True)
)


class FormulaEvidence(Evidence):
    """Evidence from a user's function, which is called for one stimulus at a time."""

    def __init__(self, name: str, formula: Formula, symmetry: str, banks: Any = None) -> None:
        self._name, self._formula, self._shape = name, formula, _SHAPES[symmetry]

    def curves(self, scene: Scene, values: Mapping[str, Any]) -> Curves:
        return SeparateCurves(
            [
                self.curves_of(stimulus, {name: value[at] for name, value in values.items()})
                for at, stimulus in enumerate(scene.stimuli)
            ]
        )

    def curves_of(self, stimulus: Stimulus, values: Mapping[str, float]) -> Curves:
        logs = np.asarray(self._formula(stimulus, **values), float)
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
        build().curves_of(Stimulus(0.12), {p.name: p.middle for p in parameters})
        rotates = symmetry == "rotation"
        add_source(Source(name, build, tuple(parameters), rotates=rotates, mirrors=False))
        return formula

    return register
