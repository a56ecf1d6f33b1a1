"""The pieces that an observer is made of, and how its name selects them."""

from observers.pipeline import priors

__all__ = ["priors"]  # importing a module registers its pieces
