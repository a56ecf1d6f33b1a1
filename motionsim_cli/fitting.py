"""Options that say how fits are made."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from motionsim_cli.options import Running, Samples, Scheduler, mistake, number, pairs

if TYPE_CHECKING:
    pass


@dataclass
class Fitting:
    optimizer: Annotated[str, Option(metavar="gradient|cma|nelder-mead", help="How to search.")] = (
        "gradient"
    )
    starts: Annotated[
        int | None, Option(metavar="N", help="Spread-out starting points. [default: 6]")
    ] = None
    fix: Annotated[
        list[str] | None,
        Option(metavar="NAME=VALUE", help="Hold a parameter: lapse=0, or kappa_prior[80]=0.7."),
    ] = None
    bound: Annotated[
        list[str] | None,
        Option(metavar="NAME=LOW:HIGH", help="Bound a parameter: kappa_motor=5:100."),
    ] = None
    per: Annotated[
        list[str] | None,
        Option(
            metavar="PARAMETER=COLUMN",
            help="Fit a value for each level of a column: lapse=session. Join columns with commas; "
            "none shares one value. Repeatable.",
        ),
    ] = None
    pool: Annotated[bool, Option("--pool", help="Make one fit to all subjects together.")] = False
    per_condition: Annotated[
        bool, Option("--per-condition", help="Fit each coherence and prior separately.")
    ] = False
    folds: Annotated[
        int | None,
        Option(
            "--folds",
            "--cross-validate",
            metavar="K",
            help="Cross-validate over K folds of whole blocks.",
        ),
    ] = None
    samples: Samples = None
    bank_seed: Annotated[
        int | None,
        Option(
            min=0, metavar="N", help="Seed of the banks, which --seed leaves alone. [default: 0]"
        ),
    ] = None
    scheduler: Scheduler = None

    def keywords(self, running: Running) -> dict[str, Any]:
        """These options as keyword arguments for `fit` and the functions built on it."""
        fixed = {k: number("--fix", v) for k, v in pairs("--fix", "NAME=VALUE", self.fix).items()}
        bounds = {}
        for key, text in pairs("--bound", "NAME=LOW:HIGH", self.bound).items():
            if text.count(":") != 1:
                raise mistake(f'--bound is "{key}={text}"; expected NAME=LOW:HIGH.')
            bounds[key] = tuple(number("--bound", end) for end in text.split(":"))
        same = ("optimizer", "starts", "pool", "per_condition", "folds", "samples", "bank_seed")
        given = {name: value for name in same if (value := getattr(self, name)) is not None}
        given["per"] = pairs("--per", "PARAMETER=COLUMN", self.per)
        return given | {"fixed": fixed, "bounds": bounds, "seed": running.seed} | running.resources
