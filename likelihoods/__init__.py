"""What the senses say about direction: likelihood banks, and the curves drawn from them."""

from likelihoods.bank import Bank, BankOptions, open_bank
from likelihoods.formulas import evidence_source
from likelihoods.motion_energy import MotionEnergyBank, Population, motion_energy_bank
from likelihoods.parameter import Parameter
from likelihoods.per_dot import PerDotBank, per_dot_bank
from likelihoods.stimulus import Stimulus

__all__ = [
    "Bank",
    "BankOptions",
    "MotionEnergyBank",
    "Parameter",
    "PerDotBank",
    "Population",
    "Stimulus",
    "evidence_source",
    "motion_energy_bank",
    "open_bank",
    "per_dot_bank",
]
