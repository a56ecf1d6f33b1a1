"""What the senses say about direction: likelihood banks, and the curves drawn from them."""

from likelihoods.bank import Bank
from likelihoods.kinds import open_bank
from likelihoods.motion_energy.bank import MotionEnergyBank, motion_energy_bank
from likelihoods.per_dot import PerDotBank, per_dot_bank

__all__ = [
    "Bank",
    "MotionEnergyBank",
    "PerDotBank",
    "motion_energy_bank",
    "open_bank",
    "per_dot_bank",
]
