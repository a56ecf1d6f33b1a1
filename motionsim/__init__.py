"""The screen and the filters: dots and movies, motion-energy responses, decoded directions."""

from motionsim._support.errors import InputError
from motionsim._support.version import __version__ as __version__
from motionsim.config import Setup, preset
from motionsim.filtering.decoders import decoder, population_vector, winner_take_all
from motionsim.filtering.energy import MotionEnergy, TrialEnergies, dot_energy, movie_energy
from motionsim.filtering.filters import FilterBank
from motionsim.filtering.reverse_correlation import ReverseCorrelation, reverse_correlation
from motionsim.filtering.rotation import check_rotatable
from motionsim.filtering.spatial import profile
from motionsim.stimuli.dots import DotField, Dots
from motionsim.stimuli.drawing import render
from motionsim.stimuli.movies import read_movie, write_movie
from motionsim.stimuli.patterns import Grating, Plaid, Wedge
from motionsim.stimuli.recordings import read_dots

__all__ = [
    "DotField",
    "Dots",
    "FilterBank",
    "Grating",
    "InputError",
    "MotionEnergy",
    "Plaid",
    "ReverseCorrelation",
    "Setup",
    "TrialEnergies",
    "Wedge",
    "check_rotatable",
    "decoder",
    "dot_energy",
    "movie_energy",
    "population_vector",
    "preset",
    "profile",
    "read_dots",
    "read_movie",
    "render",
    "reverse_correlation",
    "winner_take_all",
    "write_movie",
]
