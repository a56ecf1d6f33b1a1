"""Sizes past which work is refused before anything is allocated."""

from typing import NamedTuple

from motionsim._support.errors import InputError


class Limit(NamedTuple):
    most: int
    what: str
    remedy: str

    def check(self, amount: float) -> None:
        if amount > self.most:
            raise InputError(
                f"Too many {self.what}: {amount:,.0f}, and the limit is {self.most:,}. "
                f"{self.remedy}."
            )


ROWS = Limit(2_000_000, "rows of trials", "Split the work by subject")
TABLE_BYTES = Limit(1_000_000_000, "bytes in a trial file", "Split it by subject")
CELLS = Limit(200_000_000, "cells in a table", "Split it by subject, or remove columns")
DOT_ROWS = Limit(100_000_000, "rows of recorded dots", "Split the file by subject")
DOT_BYTES = Limit(5_000_000_000, "bytes in a table of dots", "Split the file by subject")
SUBJECTS = Limit(10_000, "subjects", "Check that the subject column is the right one")
LEVELS = Limit(400, "values of one parameter in a fit", "Bin the levels, or share it with --per")
BANKS = Limit(50, "distinct settings of the dots in the trials", "Round or bin those columns")
CONDITIONS = Limit(5_000, "pairings of coherence and prior for one subject", "Bin the levels")
RING_VALUES = Limit(250_000, "rings of evidence × stimuli", "Round the coherences")
COHERENCES = Limit(500, "coherences in a bank", "Bin the levels")
SAMPLES = Limit(10_000_000, "stimuli in a bank", "Ask for fewer samples or coherences")
RESPONSES = Limit(2_000_000_000, "filter responses in a bank", "Ask for fewer samples or filters")
PER_DOT_VALUES = Limit(
    250_000_000, "stimuli × dots (at least 360) in a per-dot bank", "Ask for fewer samples"
)
DOTS = Limit(10_000_000, "dots in a frame", "Check that the axes are (sample, frame, dot, 2)")
DOT_FRAMES = Limit(20_000_000, "dots × frames in a stimulus", "Lower the density or duration")
POSITIONS = Limit(250_000_000, "dot positions at once", "Simulate fewer samples at a time")
TIME_COURSES = Limit(500_000_000, "values in time courses", "Pass fewer trials at a time")
FILTERS = Limit(10_000, "filters", "Use fewer directions or frequencies")
TAPS = Limit(5_000, "frames in a temporal filter", "Raise the frequency or set filters.duration")
FRAME_PIXELS = Limit(40_000_000, "pixels in a frame", "Crop or downsample the movie")
MOVIE_FRAMES = Limit(1_000_000, "frames in a movie", "Cut the movie into parts")
MOVIE_PIXELS = Limit(500_000_000, "pixels to draw at once", "Lower the resolution or duration")
FILTER_VALUES = Limit(
    250_000_000,
    "values for these filters on this stimulus",
    "Use a smaller stimulus, fewer filters or lower spatial frequencies",
)
SWEEP_POINTS = Limit(2_000, "points in a sweep", "Vary fewer settings at once")
