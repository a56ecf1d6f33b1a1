"""The ways in which a case is a weighted sum of stimuli or directions."""

from functools import partial

import numpy as np

from likelihoods import Stimulus
from likelihoods.evidence import Evidence
from motionsim.circular import Array
from observers.pipeline.modifiers import Modifier, Values
from observers.pipeline.structure import Structure
from observers.prediction.cases import Cases
from observers.prediction.layout import Blend


def stimulus_blend(evidence: Evidence, cases: Cases) -> tuple[list[Stimulus], Array, Blend]:
    """The stimuli that the evidence has curves for, their shares, and each case's blend."""
    nodes = [evidence.nodes(stimulus) for stimulus in cases.stimuli]
    if all(len(own) == 1 for own in nodes):
        return [own[0][0] for own in nodes], cases.shares, Blend("stimulus", cases.stimulus[None])
    stimuli = sorted({stimulus for own in nodes for stimulus, _ in own})
    width = max(map(len, nodes))
    padded = [own + [(own[0][0], 0.0)] * (width - len(own)) for own in nodes]
    places = np.array([[stimuli.index(stimulus) for stimulus, _ in own] for own in padded]).T
    weights = np.array([[weight for _, weight in own] for own in padded]).T
    shares = np.bincount(places.ravel(), (weights * cases.shares).ravel()).clip(0)
    by_case = weights[:, cases.stimulus]
    return (
        stimuli,
        shares / shares.sum(),
        Blend("stimulus", places[:, cases.stimulus], lambda _: by_case),
    )


def direction_blends(structure: Structure, cases: Cases) -> list[Blend]:
    """The direction shown, shared between bins if it lies between them, and then as it is seen."""
    share, lower = np.modf(cases.situation.direction)
    below = lower.astype(int)[None]
    blends = [Blend("direction", below)]
    if share.any():
        shares = np.array([1 - share, share])
        blends = [Blend("direction", np.vstack([below, below + 1]), lambda _: shares)]
    for modifier in structure.at("direction"):
        turns = list(modifier({each.name: each.middle for each in modifier.parameters}))
        blends.append(
            Blend("direction", np.array(turns)[:, None] + 0 * below, partial(_chances, modifier))
        )
    return blends


def _chances(modifier: Modifier, values: Values) -> Array:
    return np.array(list(modifier(values).values()))[:, None]
