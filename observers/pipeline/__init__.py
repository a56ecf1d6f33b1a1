"""The pieces that an observer is made of, and how its name selects them."""

from observers.pipeline import habits, priors, senses, states

__all__ = ["habits", "priors", "senses", "states"]  # importing a module registers its pieces
