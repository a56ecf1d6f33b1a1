"""The distinct distributions of percepts that one read-out needs for some cases."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from motionsim.circular import BINS, Array
from observers.pipeline.modifiers import Values
from observers.prediction.cases import Cases, distinct
from observers.rules import ReadOut


def _whole(values: Values) -> Array:
    return np.ones((1, 1))


class Blend(NamedTuple):
    """Each case is a weighted sum of alternatives that differ in one respect."""

    respect: Literal["stimulus", "direction", "strength"]
    alternatives: Array
    """Whole numbers (alternative, case). Those of several blends in one respect add up."""
    weigh: Callable[[Values], Array] = _whole


class Symmetry(NamedTuple):
    """Whether turning the display, or mirroring it about the prior's mean, does only that."""

    rotates: bool
    mirrors: bool


class Layout:
    """Row `r` is `stimuli[r]` moving in `directions[r]`, under the prior `priors[r]`.

    Prior `p` has mean `means[p]` and the strength numbered `strengths[p]`. A case's alternatives
    are the rows `rows[:, case]`, mirrored where `signs[:, case]` is −1, and turned by
    `turns[:, case]`.
    """

    def __init__(
        self, read_out: ReadOut, cases: Cases, blends: Sequence[Blend], symmetry: Symmetry
    ) -> None:
        shaped, self._cases = read_out.uses_prior == "shape", cases
        used = {
            "strength": shaped,
            "stimulus": read_out.uses_evidence,
            "direction": read_out.uses_evidence,
        }
        self._blends = [blend for blend in blends if used[blend.respect]]
        columns = dict.fromkeys(used, np.zeros((1, len(cases.low)), int))
        for respect, alternatives, _ in self._blends:
            added = np.tile(alternatives, (len(columns[respect]), 1))
            columns = {
                name: each.repeat(len(alternatives), axis=0) for name, each in columns.items()
            }
            columns[respect] = columns[respect] + added

        direction = columns["direction"]
        mean = 0 * direction + cases.situation.prior_mean.astype(int) * bool(read_out.uses_prior)
        # One row serves all cases that differ only by a turn or a mirror image.
        self.turns = (mean if read_out.uses_prior else direction) * symmetry.rotates
        direction = (direction - self.turns) % BINS * read_out.uses_evidence
        self.signs = np.where((direction > BINS // 2) & all(symmetry), -1, 1)
        direction = (self.signs * direction % BINS).ravel()
        mean = ((mean - self.turns) * bool(read_out.uses_prior)).ravel()
        stimulus, strength = columns["stimulus"].ravel(), columns["strength"].ravel()
        first, prior = distinct(strength, mean)
        self.means, self.strengths = mean[first], strength[first]
        first, rows = distinct(stimulus, prior, direction)
        self.stimuli, self.priors, self.directions = stimulus[first], prior[first], direction[first]
        self.rows = rows.reshape(self.turns.shape)

    def weights(self, values: Values) -> Array:
        """(alternative, case)."""
        weights = np.ones((1, self.rows.shape[1]))
        for blend in self._blends:
            if blend.weigh is not _whole:
                weights = (weights[:, None] * blend.weigh(values)).reshape(-1, weights.shape[1])
        return weights

    @cached_property
    def entries(self) -> tuple[Array, Array, Array]:
        """The distinct pairs of a row and an estimate in it, and each alternative's pair."""
        estimates = (self.signs * ((self._cases.low + 0.5).astype(int) - self.turns)).ravel() % BINS
        first, entry = distinct(self.rows.ravel(), estimates)
        return self.rows.ravel()[first], estimates[first], entry.reshape(self.rows.shape)
