"""The per-dot likelihood: a product over dots of c·V(e; θ, κ) + (1 − c)/360."""

from likelihoods.per_dot import evidence
from likelihoods.per_dot.bank import PerDotBank, per_dot_bank

__all__ = ["PerDotBank", "evidence", "per_dot_bank"]  # a source registers on import
