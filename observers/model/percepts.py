"""The first half of the pipeline: from stimuli and priors to distributions of percepts."""

from collections.abc import Mapping
from functools import partial
from math import lcm
from typing import NamedTuple

import numpy as np

from likelihoods.curves import Curves, Queries
from likelihoods.curves.base import concentration
from likelihoods.evidence import Evidence, Scene
from motionsim import InputError
from motionsim.circular import BINS, Array
from observers.model.accuracy import Accuracy
from observers.model.conditions import distinct
from observers.model.design import Part, Viewpoint
from observers.model.layout import Alternatives, Layout, Symmetry
from observers.model.stage import Stage
from observers.model.strengths import Strengths
from observers.model.tables import Lookup
from observers.pipeline.modifiers import Modifier, Values
from observers.pipeline.priors import POINT_KAPPA, log_priors
from observers.pipeline.slopes import Sloped, differenced
from observers.rules import ReadOut, likelihood_peak


class Rows(NamedTuple):
    """The distributions of percepts that one read-out gives."""

    layout: Layout
    masses: Stage
    """Gives them as (row of the layout, bin)."""


class Percepts:
    """The stages that give one part's percepts: its curves, its priors and its rule."""

    def __init__(
        self, viewpoint: Viewpoint, part: Part, evidence: Evidence, accuracy: Accuracy
    ) -> None:
        structure, beliefs = viewpoint.structure, viewpoint.beliefs
        self._structure, self._part, self._period = structure, part, viewpoint.period
        self._evidence, self._accuracy = evidence, accuracy
        self._scene = Scene(
            stimuli=part.stimuli,
            shares=part.shares,
            noise_unit=beliefs.noise_unit or 0.0,
            ladder=beliefs.ladder,
            shown=part.shown,
            ring_spacing=accuracy.ring_spacing,
            replicate=accuracy.replicate,
        )
        self.curves = Stage(structure.of_senses, self._curves)
        self.kappa_evidence = Stage(structure.of_senses, self._kappa_evidence)
        self.strengths = Strengths(structure, part, accuracy.few_strengths)
        self._lookups: dict[Layout, Lookup] = {}
        # The rule's weights are alike in all cases that pair one stimulus with one moment.
        examples, self._pairing = distinct(part.stimulus, self.strengths.moment_of_case)
        self._pairs = part.stimulus[examples], self.strengths.moment_of_case[examples]

    def _curves(self, values: Values) -> Curves:
        """The likelihood curves that the stimuli give."""
        structure = self._structure
        given = {p.name: values[p.name] for p in structure.source.parameters if p.name in values}
        for law in structure.at("coherence"):
            coherences = np.array([stimulus.coherence for stimulus in self._scene.stimuli])
            given[structure.by_stimulus[0].name] = law(values, coherences)
        curves = self._evidence.curves(self._scene, given)
        for modifier in structure.at("evidence"):
            curves = modifier(values, curves, self._period)
        return curves

    def _kappa_evidence(self, values: Values) -> Array:
        """The concentration of the likelihood's peak, for each of the part's `stimuli`."""
        if not self._accuracy.tables:
            return self.curves(values).kappas()
        rows = self.errors()
        kappas = np.zeros(len(self._part.stimuli))
        kappas[rows.layout.stimuli] = concentration(rows.masses(values))
        return kappas

    def rows(self, read_out: ReadOut) -> Rows:
        """The percepts that the rule gets from one read-out."""
        return self._read(read_out, with_direction=True)

    def errors(self) -> Rows:
        """Where the likelihood peaks if each case's motion is at 0°, which is its error."""
        return self._read(likelihood_peak, with_direction=False)

    def _read(self, read_out: ReadOut, with_direction: bool) -> Rows:
        parameters = []
        if read_out.uses_evidence:
            parameters += self.curves.parameters
        if read_out.uses_prior == "shape":
            parameters += self.strengths.worked_out.parameters
            parameters += self._structure.parameters_at("shape")
        accuracy = self._accuracy
        shortcuts = (
            accuracy.direction_step,
            accuracy.interpolates_directions,
            self.strengths.are_few,
        )
        key = read_out, with_direction, *shortcuts
        if key not in self._part.layouts:
            self._part.layouts[key] = self._layout(read_out, with_direction)
        layout = self._part.layouts[key]
        return Rows(layout, Stage(parameters, partial(self._masses, read_out, layout)))

    def _masses(self, read_out: ReadOut, layout: Layout, values: Values) -> Array:
        """Where the read-out lands, for each row of the layout."""
        strengths, shapes = np.array([POINT_KAPPA]), []
        if read_out.uses_prior == "shape":
            strengths, shapes = self.strengths.worked_out(values), self._structure.at("shape")
        if self._accuracy.tables and read_out.uses_evidence:
            if layout not in self._lookups:
                source = self._structure.source, self._evidence, self._part.stimuli
                self._lookups[layout] = Lookup(*source, read_out, shapes, layout)
            return self._lookups[layout].percepts(values, strengths)
        priors = log_priors(layout.means, strengths[layout.strengths], shapes, values, self._period)
        queries = Queries(priors, layout.priors, layout.stimuli, layout.directions)
        curves = self.curves(values) if read_out.uses_evidence else Curves()
        return np.ascontiguousarray(curves.answer(read_out.percepts, queries))

    def _layout(self, read_out: ReadOut, with_direction: bool) -> Layout:
        part, situation = self._part, self._part.situation
        stimulus = strength = Alternatives(np.zeros((1, len(part)), int))
        directions = []
        if read_out.uses_evidence:
            stimulus = Alternatives(
                part.blend.index[:, part.stimulus], part.blend.weights[:, part.stimulus]
            )
            if part.shown is not None:  # every case is then a stimulus of its own
                stimulus = Alternatives(np.arange(len(part))[None])
            directions.append(
                _bins_around(situation.direction if with_direction else np.zeros(len(part)))
            )
            directions += [
                _turns(modifier, len(part)) for modifier in self._structure.at("direction")
            ]
        if read_out.uses_prior == "shape":
            strength = self.strengths.alternatives
        mean = None
        if read_out.uses_prior and self._structure.has_prior:
            mean = situation.prior_mean.astype(int)
        return Layout(
            stimulus, strength, directions, mean, self._symmetry(read_out), self._accuracy
        )

    def _symmetry(self, read_out: ReadOut) -> Symmetry:
        rotates, mirrors, modifiers = read_out.rotates, read_out.mirrors, []
        if read_out.uses_prior == "shape":
            modifiers += self._structure.at("shape")
        if read_out.uses_evidence:
            modifiers += self._structure.at("evidence")
            source = self._structure.source
            rotates &= source.rotates
            mirrors &= source.mirrors and self._part.shown is None
        turns = [min(modifier.turn * BINS // self._period, BINS) for modifier in modifiers]
        return Symmetry(
            lcm(*turns) if rotates else BINS,
            mirrors and all(modifier.mirrors for modifier in modifiers),
        )

    def shown_kappas(self, values: Mapping[str, Sloped]) -> Sloped:
        """`kappa_evidence` for each distinct stimulus that is shown."""
        _, index, weights = self._part.blend
        return differenced(
            lambda kappas: (weights * kappas[index]).sum(axis=0).clip(0),
            self.kappa_evidence.with_slopes(values),
        )

    def mixture(self, values: Mapping[str, Sloped]) -> dict[ReadOut, Sloped]:
        """How often the rule takes each read-out, in each case."""
        rule, (stimulus, moment) = self._structure.rule, self._pairs
        strengths = {p.name: values[p.name] * np.ones(len(moment)) for p in rule.parameters}
        if "kappa_prior" in rule.strengths:
            strengths["kappa_prior"] = self.strengths.at_moments.with_slopes(values)[moment]
        if "kappa_evidence" in rule.strengths:
            strengths["kappa_evidence"] = self.shown_kappas(values)[stimulus]

        def mix(*arrays: Array) -> Array:
            mixture = rule.mix(dict(zip(strengths, arrays, strict=True)))
            weights = np.empty((len(rule.read_outs), len(moment)))
            for at, read_out in enumerate(rule.read_outs):
                weights[at] = mixture[read_out]
            return weights

        weights = differenced(mix, *strengths.values())
        if not np.abs(weights.value.sum(axis=0) - 1).max() < 1e-5:
            raise InputError(f'The weights of the rule "{rule.name}" must sum to 1.')
        by_case = weights.map(lambda array: array.take(self._pairing, axis=1))
        return {read_out: by_case[at] for at, read_out in enumerate(rule.read_outs)}


def _bins_around(direction: Array) -> Alternatives:
    """A direction that lies between two bins is shared between them."""
    share, below = np.modf(direction)
    if not share.any():
        return Alternatives(below.astype(int)[None])
    return Alternatives(np.array([below, below + 1], int), np.array([1 - share, share]))


def _turns(modifier: Modifier, cases: int) -> Alternatives:
    """The angles by which a modifier turns the motion, and how often it does each."""
    angles = list(modifier({parameter.name: parameter.middle for parameter in modifier.parameters}))
    chances = Stage(
        modifier.parameters,
        lambda values: np.array(list(modifier(values).values()))[:, None],
        remembers=False,
    )
    return Alternatives(np.repeat(np.array(angles)[:, None], cases, axis=1), chances.with_slopes)
