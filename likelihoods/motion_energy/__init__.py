"""Evidence from motion-energy filters."""

from likelihoods.motion_energy import decoded
from likelihoods.motion_energy.bank import MotionEnergyBank, motion_energy_bank

__all__ = ["MotionEnergyBank", "decoded", "motion_energy_bank"]  # a source registers on import
