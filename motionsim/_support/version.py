"""The release's number, apart from the package so that importing it brings in nothing else."""

from importlib.metadata import version

__version__ = version("motionsim")
