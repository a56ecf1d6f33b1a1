"""Evidence from motion-energy filters."""

from likelihoods.motion_energy import decoded
from likelihoods.motion_energy.bank import MotionEnergyBank, motion_energy_bank
from likelihoods.motion_energy.reader import Population

__all__ = [
    "MotionEnergyBank",
    "Population",
    "decoded",
    "motion_energy_bank",
]  # a source registers on import
