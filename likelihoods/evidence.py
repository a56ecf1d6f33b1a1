"""An evidence source says which likelihood curves an observer meets, and how often."""

from collections.abc import Hashable, Iterable, Sequence

import numpy as np

from likelihoods.curves import Curves, ShiftedCurves
from motionsim import InputError
from motionsim._support.settings import as_text
from motionsim.circular import Array, log_von_mises

GROUPS = 20  # of samples, for the Monte Carlo error
# A perfectly flat likelihood has no peak. This one's is equally likely anywhere.
FAINTEST_KAPPA = 1e-6


class Evidence:
    key: str
    """Equal for sources that give equal curves."""
    parameter: str | None = None
    coherences: Array | None = None
    """Those that it can serve, or None for any label."""
    error_scale = 0.0
    """What turns a score's spread over `replicates` into its standard error."""

    def curves(self, coherence: Hashable, value: float) -> Curves:
        """The curves at one coherence, with `value` for the source's parameter."""
        raise NotImplementedError

    def rough(self) -> "Evidence | None":
        """If read-outs are costly, a cheaper version for a search to tabulate."""
        return None

    def is_tabulated(self, coherence: Hashable) -> bool:
        return False

    def replicates(self) -> Sequence["Evidence"]:
        """The same source, from different parts of its samples."""
        return []

    def require(self, coherences: Iterable[Hashable]) -> None:
        for coherence in coherences if self.coherences is not None else ():
            self.level(coherence)

    def level(self, coherence: Hashable) -> int:
        assert self.coherences is not None
        if isinstance(coherence, float | int):
            nearest = int(np.abs(self.coherences - coherence).argmin())
            if abs(self.coherences[nearest] - coherence) < 1e-8:
                return nearest
        raise InputError(
            f"The bank lacks coherence {as_text(coherence)}; it has "
            f"{as_text(self.coherences.tolist())}. Build one with every coherence in the trials."
        )


class VonMisesEvidence(Evidence):
    key = "von-mises"
    parameter = "kappa_evidence"

    def curves(self, coherence: Hashable, value: float) -> Curves:
        return von_mises_curves(value)


def von_mises_curves(kappa: float) -> ShiftedCurves:
    return ShiftedCurves(log_von_mises(0, max(kappa, FAINTEST_KAPPA)), kappa)
