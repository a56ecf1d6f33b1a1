"""Opening or building a bank of either kind."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import h5py

from likelihoods.bank import Bank
from likelihoods.motion_energy.bank import MotionEnergyBank, motion_energy_bank
from likelihoods.per_dot import PerDotBank, per_dot_bank
from likelihoods.store import verify
from motionsim import Setup
from motionsim._support.errors import unknown

KINDS = {kind.kind: kind for kind in (MotionEnergyBank, PerDotBank)}


def open_bank(path: str | Path) -> Bank:
    """A bank from its file, which must be whole and unaltered."""
    verify(Path(path))
    with h5py.File(path, locking=False) as file:
        return KINDS[file.attrs["kind"]](path)


def build_bank(kind: str, setup: Setup, coherences: Iterable[float], **options: Any) -> Bank:
    if kind == MotionEnergyBank.kind:
        return motion_energy_bank(setup.dots, setup.filters, coherences, **options)
    if kind == PerDotBank.kind:
        return per_dot_bank(setup.dots, coherences, **options)
    raise unknown("kind of bank", kind, KINDS)
