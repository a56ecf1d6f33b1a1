"""Fits as tables."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from motionsim import __version__
from motionsim._support.errors import unknown
from motionsim._support.settings import as_text
from motionsim.circular import BINS, Array
from observers.fitting.options import FitOptions
from observers.fitting.record import Fit
from observers.observer import Observer
from observers.prediction.design import Design, Values
from observers.prediction.model import Model
from observers.results.compare import compare
from observers.rules import prior_mean, prior_sample
from observers.trials import Trials

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_LABELS = ("subject", "coherence", "prior")


@dataclass(frozen=True, repr=False, eq=False)
class FitResult:
    trials: Trials
    observers: dict[str, Observer]
    fits: dict[tuple[str, tuple[str, ...]], Fit]
    """By observer and subject, and also by coherence and prior if those were fitted apart."""
    options: FitOptions

    def _row(self, fits: list[Fit]) -> dict[str, Any]:
        log_likelihood = sum(fit.log_likelihood for fit in fits)
        trials = sum(fit.n_trials for fit in fits)
        estimates = [estimate for fit in fits for estimate in fit.estimates]
        fitted = sum(not estimate.fixed for estimate in estimates)
        row = {
            "n_trials": trials,
            "n_parameters": fitted,
            "log_likelihood": log_likelihood,
            "monte_carlo_se": np.linalg.norm(np.sum([fit.monte_carlo for fit in fits], axis=0)),
            "aic": 2 * (fitted - log_likelihood),
            "bic": fitted * np.log(trials) - 2 * log_likelihood,
        }
        if self.options.folds:
            held_out = sum(fit.held_out_log_likelihood or 0 for fit in fits)
            row |= {"held_out_log_likelihood": held_out, "held_out_deviance": -2 * held_out}
        return row | {
            "converged": all(fit.converged for fit in fits),
            "starts": sum(fit.starts for fit in fits),
            "starts_agreed": sum(fit.starts_agreed for fit in fits),
            "n_at_bound": sum(estimate.at_bound for estimate in estimates),
            "evaluations": sum(fit.evaluations for fit in fits),
        }

    @cached_property
    def table(self) -> pd.DataFrame:
        """One row for each observer and subject."""
        grouped = defaultdict(list)
        for (observer, labels), fit in self.fits.items():
            grouped[observer, labels[0]].append(fit)
        return pd.DataFrame(
            {"subject": subject, "observer": observer}
            | self._row(fits)
            | {"n_dropped": self.trials.dropped.get(subject, 0)}
            | {
                "optimizer": self.options.optimizer,
                "seed": self.options.seed,
                "version": __version__,
            }
            for (observer, subject), fits in grouped.items()
        )

    @cached_property
    def conditions(self) -> pd.DataFrame:
        """One row for each separate fit, which differs from `table` with `per_condition`."""
        return pd.DataFrame(
            dict(zip(_LABELS, labels, strict=False)) | {"observer": observer} | self._row([fit])
            for (observer, labels), fit in self.fits.items()
        )

    @cached_property
    def parameters(self) -> pd.DataFrame:
        return pd.DataFrame(
            dict(zip(_LABELS, labels, strict=False)) | {"observer": observer} | asdict(estimate)
            for (observer, labels), fit in self.fits.items()
            for estimate in fit.estimates
        )

    @property
    def reference(self) -> str:
        """What the others are compared with, unless told otherwise."""
        return "switching" if "switching" in self.observers else next(iter(self.observers))

    def comparison(self, reference: str | None = None) -> pd.DataFrame:
        """Mean differences from the reference, with 95% intervals over subjects."""
        reference = Observer(reference).name if reference else self.reference
        if reference not in self.observers:
            raise unknown("reference observer", reference, self.observers)
        return compare(self.table, reference, self.monte_carlo_se)

    def monte_carlo_se(self, observer: str, reference: str | None = None) -> float:
        """Of the mean difference in log-likelihood. Fits that share a bank share its errors."""
        by_bank: dict[str, Any] = defaultdict(float)
        for (name, _), fit in self.fits.items():
            if bank := self.observers[name].bank:
                sign = (name == observer) - (name == reference)
                by_bank[bank.checksum] += sign * np.array(fit.monte_carlo)
        variance = sum((parts**2).sum() for parts in by_bank.values())
        return float(np.sqrt(variance)) / len(self.trials.subjects)

    def _models(self, observer: str) -> Iterator[tuple[tuple[str, ...], Array, Model, Values]]:
        """Each separate fit's labels, rows in the trials, model and values."""
        structure = self.observers[observer].structure
        evidence = self.observers[observer].evidence_for(structure)
        numbered = self.trials.table.assign(row=np.arange(len(self.trials)))
        trials = Trials(numbered, self.trials.period, self.trials.has_prior)
        for labels, unit in trials.split(*_LABELS[: 3 if self.options.per_condition else 1]):
            model = Model(structure, evidence, Design.of(unit, structure.learning))
            values = self.fits[observer, labels].values
            yield labels, unit.table["row"].to_numpy(), model, values

    def predict(self, observer: str, groups: Array | None = None) -> Array:
        """The fitted distribution of each trial's estimate, as (trial, bin).

        Given a whole number for each trial, the distributions are summed within those groups.
        """
        from scipy.sparse import csr_array

        groups = np.arange(len(self.trials)) if groups is None else groups
        masses = np.zeros((groups.max() + 1, BINS))
        for _, rows, model, values in self._models(observer):
            own, group = np.unique(groups[rows], return_inverse=True)
            members = csr_array((np.ones(len(rows)), (group, model.design.case_of_trial)))
            masses[own] += members @ model.distributions(values)
        return masses

    @cached_property
    def switching_probabilities(self) -> pd.DataFrame:
        """For rules that switch: how often the percept comes from the prior alone."""
        rows = []
        for name, observer in self.observers.items():
            rule = observer.structure.rule
            from_prior = {prior_mean, prior_sample}.intersection(rule.read_outs)
            for labels, _, model, values in self._models(name) if from_prior else ():
                design, counts = model.design, model.design.counts()
                mixture = rule.mix(model.strengths(values, rule.strengths))
                weights = counts * sum(mixture[read_out] for read_out in from_prior)
                cell = design.coherence * len(design.priors) + design.prior
                for at in np.unique(cell):
                    coherence, prior = divmod(at, len(design.priors))
                    levels = as_text(design.coherences[coherence]), design.priors[prior]
                    share = weights[cell == at].sum() / counts[cell == at].sum()
                    rows.append((labels[0], name, *levels, share))
        return pd.DataFrame(rows, columns=["subject", "observer", "coherence", "prior", "p_prior"])

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """The AIC differences of several observers, or the estimates under a single one."""
        from observers import plot

        if len(self.observers) > 1:
            return plot.comparison(self, ax=ax)
        return plot.estimate_means(self, self.reference, self.trials.levels("coherence")[0], ax)

    def save(self, folder: str | Path, force: bool = False) -> Path:
        """Write the tables and `report.html`. Earlier results are replaced only with `force`."""
        from observers.report.fits import fit_report

        return fit_report(self).save(folder, force)

    def summary(self) -> pd.DataFrame:
        columns = ["subject", "observer", "n_trials", "log_likelihood", "monte_carlo_se", "aic"]
        return self.table[[*columns, "converged"]].round(1)

    def __repr__(self) -> str:
        return self.summary().to_string(index=False, max_rows=60)

    def _repr_html_(self) -> str:
        return self.summary().to_html(index=False, max_rows=60)
