"""The probability of each of one subject's estimates, given an observer's parameters."""

from collections.abc import Callable, Hashable
from copy import copy
from functools import partial
from typing import Any, TypeVar

import numpy as np

from likelihoods.curves import Conditions, Curves
from likelihoods.evidence import Evidence
from motionsim import InputError
from motionsim.circular import BINS, COS, Array, kappa_from_resultant, rotate
from observers.parameters import KAPPA_PRIOR
from observers.prediction import response
from observers.prediction.design import Design, Values
from observers.prediction.layout import Group, Layout
from observers.prediction.tables import shared_table
from observers.priors import learnt_share, log_priors
from observers.rules import Mixture, ReadOut, likelihood_peak
from observers.structure import Structure

Result = TypeVar("Result")
_POINT_KAPPA = 1e9  # puts all of a prior's mass on its mean
_ZERO = np.zeros(1, int)


class Model:
    """With `searching`, learning is interpolated and recent stages are remembered, for speed."""

    def __init__(
        self, structure: Structure, evidence: Evidence, design: Design, searching: bool = False
    ) -> None:
        self.structure, self.evidence, self.design = structure, evidence, design
        self._searching = searching
        self._layouts = {
            read_out: Layout(design, read_out, searching and structure.learning)
            for read_out in structure.rule.read_outs
        }
        self._evidence_parameter = structure.evidence_parameter
        self._memory: dict[Hashable, dict[Hashable, Any]] = {}

    def with_evidence(self, evidence: Evidence) -> "Model":
        other = copy(self)
        other.evidence, other._memory = evidence, {}
        return other

    def log_probabilities(self, values: Values) -> Array:
        """Of each case's estimate."""
        masses = sum(
            weight * self._blurred(read_out, values)
            for read_out, weight in self._mixture(values).items()
        )
        masses = response.with_lapses(np.asarray(masses), values["lapse"][0])
        return np.log(np.maximum(masses, 1e-300))

    def distributions(self, values: Values) -> Array:
        """Of each case's estimate, as (case, bin)."""
        masses = np.zeros((len(self.design.estimate), BINS))
        for read_out, weight in self._mixture(values).items():
            layout = self._layouts[read_out]
            rows = response.blurred(self._percepts(read_out, values), values["kappa_motor"][0])
            masses += np.reshape(weight, (-1, 1)) * rotate(
                rows[layout.row_of_case], layout.turn_of_case
            )
        return response.with_lapses(masses, values["lapse"][0])

    def strengths(self, values: Values, names: list[str]) -> dict[str, Array]:
        """What a rule's weights depend on, for each case."""
        design, found = self.design, {}
        for parameter in self.structure.rule.parameters:
            found[parameter.name] = values[parameter.name][design.condition_of_case(parameter)]
        if "kappa_prior" in names:
            kappa_prior, tau = self._learning(values)
            found["kappa_prior"] = kappa_prior[design.prior] * learnt_share(design.earlier, tau)
        if "kappa_evidence" in names:
            levels = range(len(design.coherences))
            kappas = np.array([self._kappa_evidence(level, values) for level in levels])
            found["kappa_evidence"] = kappas[design.coherence]
        return found

    def _recall(
        self, stage: Hashable, key: Hashable, compute: Callable[[], Result], most: int = 4
    ) -> Result:
        """A derivative changes one parameter at a time, and most stages do not depend on it."""
        kept = self._memory.setdefault(stage, {})
        result = kept.pop(key, None)
        kept[key] = result = compute() if result is None else result
        if len(kept) > (most if self._searching else 1):
            del kept[next(iter(kept))]
        return result

    def _mixture(self, values: Values) -> Mixture:
        def mix() -> Mixture:
            mixture = rule.mix(self.strengths(values, rule.strengths))
            if not self._searching and not np.allclose(sum(mixture.values()), 1):
                raise InputError(f'The weights of the rule "{rule.name}" must sum to 1.')
            return mixture

        rule = self.structure.rule
        inputs = (value for name, value in values.items() if name not in ("lapse", "kappa_motor"))
        return self._recall("mixture", tuple(value.tobytes() for value in inputs), mix)

    def _learning(self, values: Values) -> tuple[Array, float]:
        kappa_prior = values.get("kappa_prior", _ZERO)
        return kappa_prior, values["tau"][0] if self.structure.learning else 0.0

    def _evidence_value(self, level: int, values: Values) -> float:
        parameter = self._evidence_parameter
        return values[parameter.name][level if parameter.per else 0] if parameter else 0.0

    def _curves(self, level: int, value: float) -> Curves:
        coherence = self.design.coherences[level]
        return self._recall(level, value, lambda: self.evidence.curves(coherence, value), most=2)

    def _is_tabulated(self, level: int) -> bool:
        return self.evidence.is_tabulated(self.design.coherences[level])

    def _kappa_evidence(self, level: int, values: Values) -> float:
        value = self._evidence_value(level, values)
        if self._is_tabulated(level):
            peaks = self._from_table(likelihood_peak, level, 0, [value], _ZERO)
        elif (curves := self._curves(level, value)).kappa is not None:
            return curves.kappa
        else:
            peaks = curves.peak(_ZERO)
        return float(kappa_from_resultant(abs(peaks[0] @ COS)))

    def _inputs(self, read_out: ReadOut, values: Values) -> Hashable:
        names = []
        if read_out.uses_evidence and self._evidence_parameter:
            names += [self._evidence_parameter.name]
        if read_out.uses_prior == "shape":
            names += ["kappa_prior", *(m.parameter.name for m in self.structure.modifiers)]
            names += ["tau"] * (not self._searching)  # a search applies it after blurring
        return tuple(values[name].tobytes() for name in names if name in values)

    def _blurred(self, read_out: ReadOut, values: Values) -> Array:
        def blur() -> Array:
            percepts = self._recall(
                (read_out, 0), inputs, partial(self._percepts, read_out, values)
            )
            window = self._recall("motor", motor, partial(response.motor_window, *motor))
            return response.blurred_at(percepts, layout.rows, layout.estimates, window)

        layout, inputs = self._layouts[read_out], self._inputs(read_out, values)
        # Lapses drown the far tails of motor noise.
        motor = values["kappa_motor"][0], 1e-11 * (self._searching and values["lapse"][0] > 0)
        masses = self._recall((read_out, 1), (inputs, motor), blur)
        return layout.by_case(masses, *self._learning(values))

    def _percepts(self, read_out: ReadOut, values: Values) -> Array:
        """(row of the layout, bin)."""
        layout = self._layouts[read_out]
        if read_out.uses_prior == "shape":
            kappas = layout.kappas(*self._learning(values))
            shape = [values[modifier.parameter.name][0] for modifier in self.structure.modifiers]
        else:
            kappas, shape = np.full(len(layout.means), _POINT_KAPPA), []
        priors = self._recall(
            (read_out, 2),
            (kappas.tobytes(), *shape),
            partial(self._log_priors, layout.means, kappas, shape),
        )

        def of_group(group: Group) -> Array:
            level, value = group.coherence, self._evidence_value(group.coherence, values)
            conditions = Conditions(priors[group.priors], group.which, group.directions)
            if not read_out.uses_evidence:
                return read_out.percepts(Curves(), conditions)
            if not self._is_tabulated(level):
                return read_out.percepts(self._curves(level, value), conditions)
            rows = []
            for at, prior in enumerate(group.priors):
                point = (
                    [value, kappas[prior], *shape] if read_out.uses_prior == "shape" else [value]
                )
                directions = group.directions[group.which == at]
                rows.append(
                    self._from_table(read_out, level, layout.means[prior], point, directions)
                )
            return np.concatenate(rows)

        return np.concatenate([of_group(group) for group in layout.groups])

    def _log_priors(self, means: Array, kappas: Any, shape: list[float]) -> Array:
        modifiers = list(zip(self.structure.modifiers, shape, strict=False))
        return log_priors(means, kappas, modifiers, self.design.period)

    def _from_table(
        self, read_out: ReadOut, level: int, mean: int, point: list[float], directions: Array
    ) -> Array:
        """`point` is the evidence's parameter, then any of the prior's that the read-out uses."""

        def compute(nodes: Array, which: Array, directions: Array) -> Array:
            value, at_nodes = nodes[0, 0], nodes[:, 1:] if point[1:] else [[_POINT_KAPPA]]
            priors = [self._log_priors(np.array(mean), kappa, shape) for kappa, *shape in at_nodes]
            curves = self.evidence.curves(coherence, value)
            return read_out.percepts(curves, Conditions(np.array(priors), which, directions))

        assert self._evidence_parameter
        coherence = self.design.coherences[level]
        modifiers = self.structure.modifiers if point[1:] else ()
        axes = [self._evidence_parameter, KAPPA_PRIOR, *(m.parameter for m in modifiers)]
        key = self.evidence.key, coherence, read_out, modifiers, mean
        return shared_table(key, axes[: len(point)]).percepts(point, directions, compute)
