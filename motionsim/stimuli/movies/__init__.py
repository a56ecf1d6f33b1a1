"""Movies as files and as frames of luminance."""

from motionsim.stimuli.movies.files import read_movie, write_movie
from motionsim.stimuli.movies.frames import luminance_frames, surround

__all__ = ["luminance_frames", "read_movie", "surround", "write_movie"]
