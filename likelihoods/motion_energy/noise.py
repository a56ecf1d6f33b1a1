"""Noise that is added to every filter's response."""

from likelihoods.parameter import Parameter

NOISE = Parameter("noise", (0.02, 0.2), (0, 30), most=30, small=0.01, unit="share of mean response")
"""A standard deviation, as a share of the mean response to incoherent dots."""
