"""Print Markdown tables of timings. Each group runs in a process of its own."""

import sys
from argparse import SUPPRESS, ArgumentParser
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.measure import default_kernels, watch

GROUPS = {
    **dict.fromkeys(["banks", "movies"], "peers"),
    "bads": "bads",
    **dict.fromkeys(["filter_banks", "other_designs"], "designs"),
    **dict.fromkeys(["single_fits", "scaling", "features"], "python_api"),
    "growth": "growth",
    "commands": "commands",
}


def run_group(name, trials):
    import numpy  # noqa: F401  (loads BLAS)
    from threadpoolctl import threadpool_info

    kernels = {library.get("architecture") for library in threadpool_info()} - {None}
    print(f"\nBLAS kernels: {', '.join(sorted(kernels)) or 'not reported'}.")
    getattr(import_module(f"benchmarks.{GROUPS[name]}"), name)(trials)


def write_simulated(path):
    from observers import Observer, Trials, paper_design
    from observers.studies.recovery import simulate_subject

    observer = Observer("switching-posterior")
    subjects = (
        simulate_subject(observer, paper_design(7000, n), str(n), None, n)[0] for n in range(12)
    )
    Trials.joined(subjects, "").save(path)


def main():
    parser = ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=GROUPS, default=GROUPS)
    parser.add_argument("--trials", help="a file of trials; by default, 12 simulated subjects")
    parser.add_argument("--inside", action="store_true", help=SUPPRESS)
    options = parser.parse_args()
    if options.inside:
        run_group(*options.only, options.trials)
        return
    with TemporaryDirectory() as folder:
        trials = options.trials or Path(folder, "trials.csv")
        if not options.trials:
            write_simulated(trials)
        for name in options.only:
            line = [
                sys.executable,
                "-m",
                "benchmarks",
                "--inside",
                "--only",
                name,
                "--trials",
                trials,
            ]
            _, peak = watch(line, env=default_kernels() | {"MOTIONSIM_CACHE": folder})
            print(f"\nPeak memory of this group: {peak:,.0f} MB.", flush=True)


main()
