"""The screen and the filters: dots and movies, motion-energy responses, decoded directions."""

from importlib.metadata import version

from motionsim.config import Setup, preset
from motionsim.decode import population_vector, winner_take_all
from motionsim.dots import DotField, Dots
from motionsim.drawing import render
from motionsim.energy import MotionEnergy, dot_energy, movie_energy
from motionsim.errors import InputError
from motionsim.filters import FilterBank
from motionsim.movies import read_movie, write_movie
from motionsim.probes import Grating, Plaid, Wedge
from motionsim.profiles import profile
from motionsim.recordings import read_dots

__version__ = version("motionsim")
__all__ = [
    "DotField",
    "Dots",
    "FilterBank",
    "Grating",
    "InputError",
    "MotionEnergy",
    "Plaid",
    "Setup",
    "Wedge",
    "dot_energy",
    "movie_energy",
    "population_vector",
    "preset",
    "profile",
    "read_dots",
    "read_movie",
    "render",
    "winner_take_all",
    "write_movie",
]
