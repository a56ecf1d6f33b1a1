"""An observer's equations, from a stimulus to the probability of a response."""

from functools import partial
from typing import Any

import numpy as np

from likelihoods.curves import Curves, Queries
from likelihoods.evidence import Evidence
from motionsim import InputError
from motionsim.circular import BINS, Array, convolve, von_mises
from observers.pipeline.modifiers import Values
from observers.pipeline.priors import log_priors
from observers.pipeline.reports import with_lapses
from observers.pipeline.structure import Structure
from observers.prediction.blends import direction_blends, stimulus_blend
from observers.prediction.cases import Cases, distinct
from observers.prediction.kernels import between
from observers.prediction.layout import Blend, Layout, Symmetry
from observers.rules import Mixture, ReadOut

POINT_KAPPA = 1e9  # puts all of a prior's mass on its mean


class Model:
    """Each method is one stage, and calls those above it. Results are for every case."""

    convolve = staticmethod(convolve)

    def __init__(self, structure: Structure, evidence: Evidence, cases: Cases) -> None:
        self.structure, self.evidence, self.cases = structure, evidence, cases
        self.stimuli, self.shares, self.nodes = stimulus_blend(evidence, cases)
        # A moment is a prior condition at one point in its block.
        self.moments, self.moment_of_case = distinct(cases.prior, cases.earlier)
        self.layouts = {
            read_out: Layout(read_out, cases, self.blends(read_out), self.symmetry(read_out))
            for read_out in structure.rule.read_outs
        }

    def symmetry(self, read_out: ReadOut) -> Symmetry:
        pieces: list[Any] = [
            read_out,
            *self.structure.at("shape") * (read_out.uses_prior == "shape"),
        ]
        pieces += [self.structure.source, *self.structure.at("evidence")] * read_out.uses_evidence
        mirrors = all(piece.mirrors for piece in pieces) and not self.cases.shown.size
        return Symmetry(all(piece.rotates for piece in pieces), mirrors)

    def blends(self, read_out: ReadOut) -> list[Blend]:
        strength = Blend("strength", self.moment_of_case[None])
        seen = self.nodes
        if self.cases.shown.size:  # every case is a stimulus of its own
            seen = Blend("stimulus", np.arange(len(self.cases.low))[None])
        return [strength, seen, *direction_blends(self.structure, self.cases)]

    def curves(self, values: Values) -> Curves:
        """The likelihoods that the stimuli give."""
        own = {each.name: values[each.name] for each in self.structure.evidence_parameters}
        for modifier in self.structure.at("coherence"):
            coherences = np.array([stimulus.coherence for stimulus in self.stimuli])
            law = {each.name: own.pop(each.name) for each in modifier.parameters}
            own[self.structure.by_stimulus[0].name] = modifier(law, coherences)
        if self.cases.shown.size:
            own["shown"] = self.cases.shown
        curves = self.evidence.curves(self.stimuli, self.shares, **own)
        for modifier in self.structure.at("evidence"):
            curves = modifier(values, curves, self.cases.situation.period)
        return curves

    def kappa_evidence(self, values: Values) -> Array:
        """Each stimulus's precision."""
        return self.curves(values).kappas()

    def kappa_prior(self, values: Values) -> Array:
        """The prior's strength at each moment."""
        kappas = values["kappa_prior"][self.cases.prior[self.moments]]
        for modifier in self.structure.at("strength"):
            kappas = kappas * modifier(values, self.cases.earlier[self.moments])
        return kappas

    def strengths(self, values: Values) -> Array:
        """The strengths that layouts refer to by number."""
        return self.kappa_prior(values)

    def priors(self, values: Values, read_out: ReadOut) -> Array:
        """Log masses (prior, bin)."""
        layout, period = self.layouts[read_out], self.cases.situation.period
        if read_out.uses_prior != "shape":
            return log_priors(layout.means, np.full(len(layout.means), POINT_KAPPA), [], {}, period)
        kappas = self.strengths(values)[layout.strengths]
        return log_priors(layout.means, kappas, self.structure.at("shape"), values, period)

    def percepts(self, values: Values, read_out: ReadOut) -> Array:
        """Masses (row of the layout, bin)."""
        layout = self.layouts[read_out]
        queries = Queries(
            self.priors(values, read_out), layout.priors, layout.stimuli, layout.directions
        )
        curves = self.curves(values) if read_out.uses_evidence else Curves()
        return curves.answer(read_out.percepts, queries)

    def mixture(self, values: Values) -> Mixture:
        """How often the rule takes each read-out."""
        rule = self.structure.rule
        strengths: dict[str, Any] = {each.name: values[each.name] for each in rule.parameters}
        if "kappa_prior" in rule.strengths:
            strengths["kappa_prior"] = self.kappa_prior(values)[self.moment_of_case]
        if "kappa_evidence" in rule.strengths:
            kappas = self.kappa_evidence(values)[self.nodes.alternatives]
            strengths["kappa_evidence"] = (self.nodes.weigh(values) * kappas).sum(axis=0).clip(0)
        mixture = rule.mix(strengths)
        if not np.abs(sum(mixture.values()) - 1).max() < 1e-5:
            raise InputError(f'The weights of the rule "{rule.name}" must sum to 1.')
        return mixture

    def blurred(self, values: Values, read_out: ReadOut) -> Array:
        """The percepts after motor noise, of which choices have none."""
        percepts = self.percepts(values, read_out)
        if self.structure.has_choices:
            return percepts
        return self.convolve(percepts, von_mises(0, values["kappa_motor"]))

    def weights(self, values: Values, read_out: ReadOut) -> Array:
        return self.layouts[read_out].weights(values)

    def within(self, values: Values, read_out: ReadOut, low: Array, high: Array) -> Array:
        """The chance that one read-out, with motor noise, lands between two angles."""
        layout = self.layouts[read_out]
        shape = np.broadcast_shapes(low.shape, high.shape, self.cases.low.shape)
        ends = (np.add(end, np.zeros(shape)).reshape(-1, shape[-1]) for end in (low, high))
        rows = self.blurred(values, read_out), layout.rows, layout.signs, layout.turns
        return between(*rows, self.weights(values, read_out), *ends).reshape(shape)

    def reported(self, values: Values, stages: int, low: Array, high: Array) -> Array:
        """The same for the rule's mixture, after this many report modifiers."""
        if stages:
            before = partial(self.reported, values, stages - 1)
            modifier = self.structure.at("report")[stages - 1]
            return modifier(values, before, low, high, self.cases.situation)
        mixture = self.mixture(values).items()
        return np.asarray(
            sum(weight * self.within(values, read, low, high) for read, weight in mixture)
        )

    def chance(self, values: Values, low: Array, high: Array) -> Array:
        """The probability of the response that stands for the angles from `low` to `high`."""
        reported = self.reported(values, len(self.structure.at("report")), low, high)
        return with_lapses(
            reported, 1 / (len(self.cases.situation.options) or BINS), values["lapse"]
        )
