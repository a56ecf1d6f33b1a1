"""Whole commands, each from an empty cache of banks."""

from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.measure import command, heading, row

# In order: later commands read what earlier ones wrote.
LINES = [
    "--help",
    "demo",
    "bank per-dot",
    "bank per-dot --samples 40000",
    "bank motion-energy --out bank.h5",
    "bank motion-energy --samples 200000",
    "inspect bank.h5",
    "filters",
    "stimulus small.gif",
    "stimulus large.npy --set dots.duration=20 --pixels-per-degree 60",
    "energy small.gif --pixels-per-degree 30 --frame-rate 100",
    "energy large.npy --pixels-per-degree 60 --frame-rate 100",
    "simulate switching --out small.csv",
    "simulate switching --n-trials 80000 --out large.csv",
    "fit small.csv --observer switching,bayes-mean+per-dot --out a",
    "fit large.csv --observer switching,bayes-mean+per-dot --out b",
    "fit small.csv --observer switching,bayes-mean+per-dot --samples 40000 --out c",
    "recover",
    "fit TRIALS --observer published",
    "reproduce TRIALS",
    "sweep --vary filters.pooling=centre,tiles,full --vary filters.temporal_frequencies=1,4,8 "
    "--trials TRIALS",
]


def commands(path):
    heading("From the command line", "`motionsim …`", "Seconds", "Peak memory (MB)")
    with TemporaryDirectory() as folder:
        seconds, peak = command(["demo", "--out", "first"], folder, compiling=True)
        row("`demo`, with first compilation", f"{seconds:.1f}", f"{peak:,.0f}")
        for line in LINES:
            arguments = [
                Path(path).resolve() if word == "TRIALS" else word for word in line.split()
            ]
            seconds, peak = command(arguments, folder)
            row(
                f"`{line}`",
                f"{seconds:.{1 + (seconds < 1)}f}",
                f"{peak:,.0f}" if seconds > 0.5 else "",
            )
