"""Fits as tables."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from motionsim import __version__
from motionsim._support.errors import InputError, unknown
from motionsim._support.settings import as_text
from motionsim.circular import BINS, Array
from motionsim.parallel import one_blas_thread
from observers.fitting.folds import assign_folds
from observers.fitting.options import FitOptions
from observers.fitting.record import Fit
from observers.fitting.thresholds import COLUMNS as THRESHOLD_COLUMNS
from observers.model.beliefs import Beliefs
from observers.model.conditions import levels_of
from observers.model.given import NOISE_UNIT, POOLED
from observers.model.stored_beliefs import COLUMN as EXPECTS
from observers.observer import DEFAULT_STIMULUS, Applied, Observer
from observers.results.accuracy import accuracy
from observers.results.checks import Checker
from observers.results.compare import compare, difference_error
from observers.results.scores import Score, Scorer
from observers.rules import prior_mean, prior_sample
from observers.trials import Trials

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_LABELS = ("subject", "coherence", "prior")
Labels = tuple[str, ...]
"""Those of a set of trials that is fitted on its own: its subject, and perhaps its condition."""


def units_of(trials: Trials, options: FitOptions) -> dict[tuple[str, ...], Trials]:
    """The sets of trials that are fitted separately, by subject and perhaps by condition."""
    apart = _LABELS[1:] if options.per_condition else ()
    if options.pool:
        return {(POOLED, *labels): unit for labels, unit in trials.split(*apart)}
    return dict(trials.split("subject", *apart))


def listed(names: Iterable[str], most: int = 6) -> str:
    names = list(names)
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest


def stimulus_notes(fits: pd.DataFrame) -> list[str]:
    """Which stimulus each bank-fed observer saw, from a table like `FitResult.table`."""
    remedy = " If yours differs, describe it with --set dots.KEY=VALUE, or `setup` in Python."
    return [
        f"{listed(rows['observer'].unique(), 3)} saw {shown}."
        + (remedy if DEFAULT_STIMULUS in shown else "")
        for shown, rows in fits.groupby("stimulus", sort=False)
        if shown
    ]


@dataclass(frozen=True, repr=False, eq=False)
class FitResult:
    """What `fit` returns. Each table is also the CSV file that `save` writes for it.

    Example:
        >>> from observers import Observer, fit, paper_design
        >>> result = fit("sensory", Observer("sensory").simulate(paper_design(500)))
        >>> int(result.table["n_parameters"][0])
        5
    """

    trials: Trials
    """Those that were fitted."""
    observers: dict[str, Observer]
    """By name, each with its banks."""
    fits: dict[tuple[str, tuple[str, ...], int | None], Fit]
    """By observer, by the labels of the trials, and by the fold that was held out or None."""
    options: FitOptions
    """How the fits were made."""
    beliefs: dict[tuple[str, Labels], Beliefs]
    """By observer and labels: what each took from the design of all its trials."""

    def _whole(self) -> Iterator[tuple[dict[str, str], Fit]]:
        for (observer, labels, fold), fit in self.fits.items():
            if fold is None:
                yield dict(zip(_LABELS, labels, strict=False)) | {"observer": observer}, fit

    def _scores(self, labels: int) -> Iterator[dict[str, Any]]:
        """A row for each observer and each combination of the first few labels."""
        grouped = defaultdict(list)
        for (observer, unit_labels, _), fit in self.fits.items():
            grouped[observer, unit_labels[:labels]].append(fit)
        for (observer, unit_labels), every in grouped.items():
            fits = [fit for fit in every if fit.held_out_log_likelihood is None]
            log_likelihood = sum(fit.log_likelihood for fit in fits)
            trials = sum(fit.n_trials for fit in fits)
            values = [value for fit in fits for value in fit.fitted]
            fitted = sum(not value.fixed for value in values)
            held_out = sum(fit.held_out_log_likelihood or 0 for fit in every)
            folds = {"held_out_log_likelihood": held_out, "held_out_deviance": -2 * held_out}
            yield {
                **dict(zip(_LABELS, unit_labels, strict=False)),
                "observer": observer,
                "n_trials": trials,
                "n_parameters": fitted,
                "log_likelihood": log_likelihood,
                "monte_carlo_se": np.linalg.norm(np.sum([fit.monte_carlo for fit in fits], axis=0)),
                "aic": 2 * (fitted - log_likelihood),
                "bic": fitted * np.log(trials) - 2 * log_likelihood,
                **(folds if self.options.folds else {}),
                "converged": all(fit.converged for fit in every),
                "starts": sum(fit.starts for fit in fits),
                "starts_agreed": sum(fit.starts_agreed for fit in fits),
                "n_at_bound": sum(value.at_bound for value in values),
                "evaluations": sum(fit.evaluations for fit in fits),
            }

    @cached_property
    def table(self) -> pd.DataFrame:
        """One row for each observer and subject. Log-likelihoods are in nats."""
        table, dropped = pd.DataFrame(self._scores(1)), self.trials.dropped
        return table.assign(
            n_dropped=[
                sum(dropped.values()) if self.options.pool else dropped.get(s, 0)
                for s in table["subject"]
            ],
            stimulus=table["observer"].map(
                {name: each.stimulus() for name, each in self.observers.items()}
            ),
            optimizer=self.options.optimizer,
            seed=self.options.seed,
            version=__version__,
        )

    @cached_property
    def conditions(self) -> pd.DataFrame:
        """One row for each separate fit, which differs from `table` with `per_condition`."""
        return pd.DataFrame(self._scores(len(_LABELS)))

    @cached_property
    def parameters(self) -> pd.DataFrame:
        """One row for each value, with its error and 95% interval. `Observer` methods take it.

        `noise_unit` and `expects` complete the fitted observer, so keep them with the values.
        """
        return self._complete(
            (observer, labels, [asdict(row) for row in fit.fitted])
            for (observer, labels, fold), fit in self.fits.items()
            if fold is None
        )

    def _complete(self, fits: Iterable[tuple[str, Labels, list[dict[str, Any]]]]) -> pd.DataFrame:
        """Each fit's rows, with their labels and with what the observer took from the design."""
        table = []
        for observer, labels, rows in fits:
            beliefs = self.beliefs[observer, labels]
            for row in rows:
                table.append(
                    dict(zip(_LABELS, labels, strict=False)) | {"observer": observer} | row
                )
                if row["parameter"] == "noise":
                    table[-1][NOISE_UNIT.name] = beliefs.noise_unit
            if text := self.observers[observer]._supply.as_text(beliefs):
                table[-len(rows)][EXPECTS] = text
        frame = pd.DataFrame(table)
        return frame.fillna({EXPECTS: ""}) if EXPECTS in frame else frame

    @cached_property
    def precision(self) -> pd.DataFrame:
        """Where sensory and motor noise cannot be separated: the concentration of both together."""
        columns = "condition", "kappa_overall", "se"
        rows = ((labels, row) for labels, fit in self._whole() for row in fit.precision)
        return pd.DataFrame(labels | dict(zip(columns, row, strict=True)) for labels, row in rows)

    @cached_property
    def fold_parameters(self) -> pd.DataFrame:
        """With `folds`: the values fitted without each fold, and their score on it."""

        def rows(fit: Fit, fold: int) -> list[dict[str, Any]]:
            names = "parameter", "condition", "value", "per"
            score = {"held_out_log_likelihood": fit.held_out_log_likelihood}
            return [
                {"fold": fold} | {n: getattr(row, n) for n in names} | score for row in fit.fitted
            ]

        return self._complete(
            (observer, labels, rows(fit, fold))
            for (observer, labels, fold), fit in self.fits.items()
            if fold is not None
        )

    @cached_property
    def folds(self) -> Array:
        """With `folds`: the fold of each trial, counted from 0."""
        rows = self.trials.table.assign(row=np.arange(len(self.trials)))
        folds = np.zeros(len(rows), int)
        for unit in units_of(replace(self.trials, table=rows), self.options).values():
            folds[unit.table["row"]] = assign_folds(
                unit, self.options.folds or 1, self.options.seed
            )
        return folds

    @property
    def reference(self) -> str:
        """What the others are compared with, unless told otherwise."""
        return "switching" if "switching" in self.observers else next(iter(self.observers))

    def comparison(self, reference: str | None = None) -> pd.DataFrame:
        """How the observers compare over subjects.

        Args:
            reference: What to take differences from. By default `switching`, else the first.

        Returns:
            For each criterion and observer, the mean difference and its 95% interval. Lower is
            better, and the best comes first. `protected_exceedance` is the probability that the
            observer is the commonest among people, from held-out scores or else from BIC.
        """
        reference = Observer(reference).name if reference else self.reference
        if reference not in self.observers:
            raise unknown("reference observer", reference, self.observers)
        return compare(self.table, reference, self.monte_carlo_se)

    def _error_parts(self, observer: str) -> tuple[str, Array]:
        """The observer's kind of bank, and each group's part in the error of its mean score."""
        parts = [fit.monte_carlo for labels, fit in self._whole() if labels["observer"] == observer]
        bank = self.observers[observer].bank
        return bank.kind if bank else "", np.sum(parts, axis=0) / self.table["subject"].nunique()

    def monte_carlo_se(self, observer: str, reference: str | None = None) -> float:
        """The error that the banks' finite size leaves in a mean log-likelihood.

        Args:
            observer: One of those fitted.
            reference: If given, the error is that of the difference from this observer.

        Returns:
            A standard error in nats. Fits that share a bank share its error.
        """
        other = self._error_parts(reference) if reference else ("", np.zeros(0))
        return difference_error(self._error_parts(observer), other)

    def _applied(self, observer: str) -> Iterator[Applied]:
        if observer not in self.observers:
            raise unknown("fitted observer", observer, self.observers)
        return self.observers[observer]._applied(self.trials, self.parameters, responses=False)

    @one_blas_thread()
    def predict(self, observer: str, groups: Array | None = None) -> Array:
        """The fitted distribution of each trial's response.

        Args:
            observer: One of those fitted.
            groups: A whole number for each trial. The distributions are then summed within groups.

        Returns:
            Probabilities as (trial or group, bin), as from `Observer.predict`.
        """
        from scipy.sparse import csr_array

        groups = np.arange(len(self.trials)) if groups is None else groups
        masses = np.zeros((groups.max() + 1, BINS))
        for rows, model, values in self._applied(observer):
            present, group = np.unique(groups[rows], return_inverse=True)
            members = csr_array((np.ones(len(rows)), (group, model.term_of_row)))
            masses[present] += members @ model.distributions(values)
        return masses

    @cached_property
    def _scorer(self) -> Scorer:
        return Scorer(self.trials)

    @one_blas_thread()
    def _scores_under(self, observer: str) -> dict[str, Score]:
        return self._scorer(self._applied(observer))

    @cached_property
    @one_blas_thread()
    def checks(self) -> pd.DataFrame:
        """Statistics of the data beside what each fit predicts for them, by subject and condition.

        They are `precision`, `opposite` reports, `bias`, the `pull` of the previous trial,
        `repeats` and `drift`. `misfit` marks one that is outside `low` to `high`. The intervals
        are wide enough that a true observer has under a 10% chance of any misfit in any subject.
        """
        check = Checker(self.trials, self.options.pool)
        tables = [check(name, self._scores_under(name)) for name in self.observers]
        return pd.concat(tables, ignore_index=True)

    @cached_property
    def switching_probabilities(self) -> pd.DataFrame:
        """For rules that switch: how often the percept comes from the prior alone."""
        tables, columns = [], ["subject", "observer", "coherence", "prior", "p_prior"]
        for name, observer in self.observers.items():
            from_prior = {prior_mean, prior_sample}.intersection(observer.structure.rule.read_outs)
            for _, model, values in self._applied(name) if from_prior else ():
                table = model.design.table.assign(
                    observer=name, p_prior=model.share(values, from_prior)
                )
                means = table.groupby(columns[:4], as_index=False)["p_prior"].mean()
                _, level = levels_of(means, ["coherence", "prior"])
                tables.append(
                    means.iloc[np.argsort(level)].assign(
                        coherence=lambda t: t["coherence"].map(as_text)
                    )
                )
        return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame(columns=columns)

    @cached_property
    def thresholds(self) -> pd.DataFrame:
        """For choices: the coherence, from 0 to 1, at which each observer is 81.6% right, lapses
        included, for each subject and stimulus. `ci_low` to `ci_high` is its 95% interval.

        Outside the coherences that were shown it is NaN, `beyond` says whether it is `above` or
        `below` them, and the interval runs on to infinity or 0. The columns that end in
        `_without_lapses` give the same for an observer who never lapses.
        """
        rows = [labels | row for labels, fit in self._whole() for row in fit.thresholds]
        table = pd.DataFrame(rows)
        return table.reindex(columns=list(dict.fromkeys([*THRESHOLD_COLUMNS, *table])))

    @cached_property
    def psychometric(self) -> pd.DataFrame:
        """For choices: the share that were right at each stimulus, `observed` and `predicted`."""
        trials, tables = self.trials, []
        keys = ["subject", "observer", *trials.stimulus_columns, "coherence"]
        for name in self.observers if trials.has_choices else ():
            shares = {
                "observed": accuracy(trials),
                "predicted": accuracy(trials, self.predict(name)),
            }
            groups = trials.table.assign(observer=name, **shares).groupby(keys, as_index=False)
            tables.append(
                groups.agg(
                    n_trials=("observed", "size"), **{each: (each, "mean") for each in shares}
                )
            )
        return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame(columns=keys)

    @one_blas_thread()
    def state_probabilities(self, observer: str) -> Array:
        """How likely the second state is on each trial, given the block's earlier responses.

        Args:
            observer: One of those fitted, with `+states`.

        Returns:
            A probability for each trial.
        """
        chances = np.empty(len(self.trials))
        for rows, model, values in self._applied(observer):
            if not model.chain:
                raise InputError(f"{observer} has no hidden states; add +states.")
            chances[rows] = model.second_state(values)
        return chances

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """The AIC differences of several observers, or the responses under a single one.

        For choices, it draws the psychometric curves of the best three observers.

        Args:
            ax: Where to draw. By default, new axes.

        Returns:
            The axes.
        """
        from observers import plot

        if self.trials.has_choices:
            best = self.comparison().query("criterion == 'aic'")["observer"][:3]
            return plot.psychometric(self, best.tolist(), ax=ax)
        if len(self.observers) > 1:
            return plot.comparison(self, ax=ax)
        coherence = self.trials.levels("coherence")[0]
        if not self.trials.has_directions:
            return plot.histogram(self, [self.reference], coherence, ax=ax)
        return plot.estimate_means(self, self.reference, coherence, ax)

    def save(self, folder: str | Path, force: bool = False) -> Path:
        """Write the tables, the figures and `report.html`.

        Args:
            folder: Where to write.
            force: Replace the files that an earlier run wrote there.

        Returns:
            The path of the report.
        """
        from observers.report.fits import fit_report

        return fit_report(self).save(folder, force)

    def summary(self) -> pd.DataFrame:
        """The main columns of `table`, rounded."""
        columns = ["subject", "observer", "n_trials", "log_likelihood", "monte_carlo_se", "aic"]
        return self.table[[*columns, "converged"]].round(1)

    def __repr__(self) -> str:
        return "\n".join(
            [self.summary().to_string(index=False, max_rows=60), *stimulus_notes(self.table)]
        )

    def _repr_html_(self) -> str:
        notes = "".join(f"<p>{escape(note)}</p>" for note in stimulus_notes(self.table))
        return self.summary().to_html(index=False, max_rows=60) + notes
