"""The shortcuts that a model may take. Reported scores take none."""

from dataclasses import dataclass, replace

from likelihoods.vector import FINE, NEAR, ROUGH
from observers.pipeline.structure import Structure

_SUMMED = 0.4  # rings this far apart are exact for a read-out that only adds them up
_WIDE_NUDGE = 0.01  # wide enough that single samples changing bins do not set a slope
_COSTLY_TIE = 2.0  # nats; about the Monte Carlo error of a bank


@dataclass(frozen=True)
class Accuracy:
    ring_spacing: float = FINE
    """For a vector: the standard deviations between the lengths at which it is worked out."""
    tables: bool = False
    """Whether percepts are looked up in tables, which are made from part of a bank."""
    direction_step: int = 1
    """With many directions, percepts are worked out only for every so many bins."""
    interpolates_directions: bool = True
    """Whether the others are interpolated, or are the nearest one's percepts, turned."""
    few_strengths: bool = False
    """Whether a prior that changes on every trial is interpolated between a few strengths."""
    smooth_arcs: bool = False
    """Whether the density on a stretched arc is interpolated, and not flat within each bin."""
    nudge: float = 1e-6
    """On the search scale, for the slopes of percepts."""
    tie: float = 0.25
    """Optima whose log-likelihoods differ by fewer nats than this cannot be told apart."""
    replicate: int | None = None
    """For the Monte Carlo error: the group of the bank's samples to single out."""


def accuracies_for(structure: Structure) -> tuple[Accuracy, Accuracy, Accuracy]:
    """Those that suit an observer: a coarse one to search, a near one, and the exact one."""
    read_outs = [read_out for read_out in structure.rule.read_outs if read_out.uses_evidence]
    curves, sums_only = structure.source.curves, all(read_out.smooth for read_out in read_outs)
    # Each step between directions is as wide as leaves its optimum within a climb of the next's.
    smooth = Accuracy(smooth_arcs=True, few_strengths=True)
    coarse = replace(smooth, direction_step=8, interpolates_directions=False)
    costly = Accuracy(nudge=_WIDE_NUDGE, tie=_COSTLY_TIE)
    if curves == "samples":
        near = replace(smooth, direction_step=10, nudge=_WIDE_NUDGE)
        return replace(smooth, tables=True, direction_step=15), near, costly
    if curves == "rings" and not sums_only:
        near = replace(smooth, ring_spacing=NEAR, direction_step=6, nudge=_WIDE_NUDGE)
        return replace(coarse, ring_spacing=ROUGH, tie=_COSTLY_TIE), near, costly
    coarse, near = (replace(each, ring_spacing=_SUMMED) for each in (coarse, smooth))
    return coarse, near, Accuracy(ring_spacing=_SUMMED)
