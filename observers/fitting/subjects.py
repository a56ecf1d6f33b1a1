"""A pooled fit, subject by subject: how far they disagree about what they share.

Trials from one person are not independent evidence about people. So the error of a shared value
comes from a jackknife over subjects, with Student's t on their number.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from motionsim.circular import Array
from observers.fitting.objective import Objective
from observers.fitting.profiles import Z_95, covariance
from observers.fitting.surface import Point, Slope, Surface, WithPenalty
from observers.model.conditions import levels_of, rows_by_group
from observers.model.design import Design
from observers.model.model import Model

_STEP = 0.02  # on the search scale, over which the curvature is measured


class _Quadratic(NamedTuple):
    """What the other subjects' trials say about one subject's coordinates."""

    centre: Array
    gradient: Array
    curvature: Array

    def value(self, position: Array) -> float:
        move = position - self.centre
        return float(self.gradient @ move - move @ self.curvature @ move / 2)

    def slope(self, position: Array) -> Slope:
        return Slope(self.gradient - self.curvature @ (position - self.centre), self.curvature)


def _not_negative(curvature: Array) -> Array:
    sizes, axes = np.linalg.eigh(curvature)
    return (axes * sizes.clip(0)) @ axes.T


class Subject:
    """One subject's trials, as a surface over only the coordinates that they depend on.

    Work on it does not grow with the number of subjects.
    """

    def __init__(self, pooled: Objective, position: Array, rows: Array) -> None:
        whole, space = pooled.model, pooled.space
        design = Design(whole.design.viewpoint, whole.design.table.iloc[rows])
        model = Model(design, whole.evidence, whole.accuracy)
        entries = np.concatenate(
            [np.ravel(p) for part in design.parts for p in part.places.values()]
        )
        self.coordinates = np.flatnonzero(np.isin(space.free, entries))
        """Those of the pooled fit that it has."""
        self.objective = Objective(model, space.only(self.coordinates, position))
        self.position = position[self.coordinates]
        self.gradient = self.objective.slope(self.position).gradient
        # Measured, since the information is the curvature only if the model is true of everyone.
        steps = self.objective.space.steps_from(self.position, _STEP)
        bends = [
            self.gradient - self.objective.slope(self.position + move).gradient
            for move in np.diag(steps)
        ]
        curvature = np.reshape(bends, (len(steps), len(steps))) / steps[:, None]
        self.curvature = (curvature + curvature.T) / 2


class Subjects:
    """The subjects of a pooled fit, at its optimum."""

    def __init__(self, pooled: Objective, position: Array) -> None:
        groups = rows_by_group(levels_of(pooled.model.design.table, ["subject"])[1])
        self.members = [Subject(pooled, position, rows) for rows in groups]
        involved = np.concatenate([subject.coordinates for subject in self.members])
        self.counts = np.bincount(involved, minlength=len(position))
        """How many subjects inform each coordinate."""
        self.is_shared = np.zeros(len(position), bool)
        """False for the coordinates of a parameter that each subject has to themselves."""
        for parameter in pooled.space.conditions.parameters:
            coordinates = pooled.space.belongs_to([parameter])
            self.is_shared[coordinates] = (self.counts[coordinates] > 1).any()

        self._followings = [self._following(subject) for subject in self.members]
        self._curvatures = [
            following.T @ subject.curvature @ following
            for subject, following in zip(self.members, self._followings, strict=True)
        ]
        self._curvature = np.sum(self._curvatures, axis=0)
        self.covariance = self._jackknife()
        """Of the shared coordinates, scaled so that ± 1.96 errors is Student's interval."""
        self._excess = self.covariance - covariance(_not_negative(self._curvature))

    def _following(self, subject: Subject) -> Array:
        """How the subject's coordinates move with each shared one, if their own follow."""
        following = np.equal.outer(subject.coordinates, np.flatnonzero(self.is_shared)).astype(
            float
        )
        unblocked = subject.objective.unblocked(subject.position, np.zeros(len(subject.position)))
        theirs = ~self.is_shared[subject.coordinates] & unblocked
        pulled = subject.curvature[theirs] @ following
        following[theirs] = (
            -covariance(_not_negative(subject.curvature[np.ix_(theirs, theirs)])) @ pulled
        )
        return following

    def _jackknife(self) -> Array:
        """Leaving out a subject moves the optimum by about one step of Newton's method."""
        counts = self.counts[self.is_shared]
        informs = np.array(
            [np.isin(np.flatnonzero(self.is_shared), s.coordinates) for s in self.members]
        )
        gradients = np.zeros(informs.shape)
        gradients[informs] = np.concatenate(
            [subject.gradient[self.is_shared[subject.coordinates]] for subject in self.members]
        )
        # At a bound, the gradients do not sum to 0.
        gradients -= np.where(informs, gradients.sum(axis=0) / counts, 0)
        moves = np.array(
            [
                covariance(_not_negative(self._curvature - curvature)) @ gradient
                for curvature, gradient in zip(self._curvatures, gradients, strict=True)
            ]
        )
        freedom = np.maximum(counts - 1, 1)
        moves *= np.sqrt(freedom / counts) * stdtrit(freedom, 0.975) / Z_95
        return moves.T @ moves

    def surface(self, number: int) -> tuple[Surface, Point]:
        """The pooled log-likelihood over one subject's coordinates, and its top."""
        subject = self.members[number]
        shared = self.is_shared[subject.coordinates]
        places = np.searchsorted(np.flatnonzero(self.is_shared), subject.coordinates[shared])
        # The others' curvature, when the shared coordinates that this subject lacks follow.
        others = covariance(_not_negative(self._curvature - self._curvatures[number]))
        curvature = np.zeros_like(subject.curvature)
        curvature[np.ix_(shared, shared)] = np.linalg.inv(others[np.ix_(places, places)])
        gradient = np.where(shared, -subject.gradient, 0)
        surface = WithPenalty(subject.objective, _Quadratic(subject.position, gradient, curvature))
        return surface, surface.point(subject.position)

    def further_error(self, number: int, gradient: Array) -> float:
        """What the subjects' disagreement adds to the error of a quantity of one of them.

        `gradient` is the quantity's, over that subject's coordinates.
        """
        effect = gradient @ self._followings[number]
        if effect[self.counts[self.is_shared] == 1].any():
            return np.inf
        return float(np.sqrt(max(effect @ self._excess @ effect, 0)))
