"""Observers straight from their definitions, with no tables, kernels or shared work."""

import numpy as np
from scipy.optimize import brentq
from scipy.special import ive, logsumexp, softmax

from likelihoods import Stimulus
from likelihoods.evidence import Scene
from observers import Observer

THETA = np.arange(360)
_EVIDENCE = {}


def log_von_mises(mean, kappa):
    logs = kappa * np.cos(np.radians(THETA - mean))
    return logs - logsumexp(logs)


def log_prior(mean, kappa, values):
    logs = log_von_mises(mean, kappa)
    if values.get("tail"):
        logs = np.log((1 - values["tail"]) * np.exp(logs) + values["tail"] / 360)
    if "kappa_cardinal" in values:
        logs = logs + logsumexp(
            [log_von_mises(c, values["kappa_cardinal"]) for c in (0, 90, 180, 270)], axis=0
        )
    return logs - logsumexp(logs)


def decoded_curves(bank, coherence, noise=None):
    """The fitted density of decoded directions is an input here; test_banks.py checks it."""
    noisy = {} if noise is None else {"noise": noise}
    observer = Observer("+".join(["sensory", "motion-energy", *noisy]), bank)
    key = bank.checksum, observer.name
    if key not in _EVIDENCE:
        _EVIDENCE[key] = observer.structure.source.build({(): bank})
    return _EVIDENCE[key].curves(Scene([Stimulus(coherence)], noise_unit=bank.baseline), noisy)


def curves_at_zero(bank, coherence, values):
    """Log likelihood curves (curve, θ) for motion at 0°, and how often each is met."""
    if bank and bank.kind == "per-dot":
        curves = bank.log_likelihoods(coherence, values["kappa_dot"]).astype(float)
        curves = np.vstack([curves, curves[:, -THETA]])
        return curves, np.full(len(curves), 1 / len(curves))
    if bank:
        density = decoded_curves(bank, coherence, values.get("noise")).log_curves[0]
    else:
        density = log_von_mises(0, values["kappa_evidence"])
    return density[THETA[:, None] - THETA], np.exp(density)


def modes(logs):
    rows, top = np.arange(len(logs)), logs.argmax(axis=1)
    before, here, after = (logs[rows, (top + step) % 360] for step in (-1, 0, 1))
    return top + (before - after) / (2 * (before - 2 * here + after))


def means(logs):
    return np.angle(softmax(logs, axis=1) @ np.exp(1j * np.radians(THETA)), deg=True)


def kappa_evidence(bank, curves, weights, values):
    if not bank:
        return values["kappa_evidence"]
    length = abs(weights @ np.exp(1j * np.radians(modes(curves))))
    return brentq(lambda kappa: ive(1, kappa) / ive(0, kappa) - length, 0, 1e5)


def shared_between_bins(angles, weights):
    masses, lower = np.zeros(360), np.floor(angles).astype(int)
    np.add.at(masses, lower % 360, weights * (1 - angles + lower))
    np.add.at(masses, (lower + 1) % 360, weights * (angles - lower))
    return masses


def percepts(rule, curves, weights, prior, mean, w, values):
    def of(other):
        return percepts(other, curves, weights, prior, mean, w, values)

    return {
        "sensory": lambda: shared_between_bins(modes(curves), weights),
        "bayes-map": lambda: shared_between_bins(modes(curves + prior), weights),
        "bayes-mean": lambda: shared_between_bins(means(curves + prior), weights),
        "bayes-sampling": lambda: weights @ softmax(curves + prior, axis=1),
        "switching": lambda: w * (mean == THETA) + (1 - w) * of("sensory"),
        "switching-prior-sampling": lambda: w * np.exp(prior) + (1 - w) * of("sensory"),
        "switching-posterior": lambda: w * (mean == THETA) + (1 - w) * of("bayes-map"),
        "triple-switching": lambda: (
            values["p_bayes"] * of("bayes-map") + (1 - values["p_bayes"]) * of("switching")
        ),
    }[rule]()


def _situation(bank, trial, values, at_zero):
    """The curves, their weights, the prior and the switching weight on one trial."""
    kappa = values.get("kappa_prior", 0)
    if values.get("tau"):
        kappa *= 1 - np.exp(-trial["trial"] / values["tau"])
    curves, weights = at_zero
    w = kappa / (kappa + kappa_evidence(bank, curves, weights, values))
    prior = log_prior(trial["prior_mean"], kappa, values)
    return np.roll(curves, round(trial["direction"]), axis=1), weights, prior, w


def predict(rule, bank, trial, values, at_zero=None):
    """One trial's distribution of estimates. `values` are that trial's parameters."""
    at_zero = at_zero or curves_at_zero(bank, trial["coherence"], values)
    curves, weights, prior, w = _situation(bank, trial, values, at_zero)
    seen = percepts(rule, curves, weights, prior, trial["prior_mean"], w, values)
    motor = np.exp(log_von_mises(0, values["kappa_motor"]))
    return motor[THETA[:, None] - THETA] @ ((1 - values["lapse"]) * seen + values["lapse"] / 360)


def log_likelihood(rule, bank, table, parameters):
    """`parameters` is one subject and observer's rows of `parameters.csv`."""
    stimulus = ["prior", "prior_mean", "direction"] + ["trial"] * (
        "tau" in set(parameters["parameter"])
    )
    total = 0
    for coherence, level in table.groupby("coherence"):
        at_zero = None
        for _, same in level.groupby(stimulus):
            trial = same.iloc[0]
            own = parameters[parameters["condition"].isin(["", f"{coherence:g}", trial["prior"]])]
            values = dict(zip(own["parameter"], own["value"], strict=True))
            at_zero = at_zero or curves_at_zero(bank, coherence, values)
            masses = predict(rule, bank, trial, values, at_zero)
            total += np.log(masses[np.rint(same["estimate"]).astype(int) % 360]).sum()
    return total


def simulate(rule, bank, trial, values, count, generator):
    """Estimates on `count` repeats of one trial, drawing each step in turn."""
    at_zero = curves_at_zero(bank, trial["coherence"], values)
    curves, weights, prior, w = _situation(bank, trial, values, at_zero)
    met = generator.choice(len(curves), count, p=weights / weights.sum())

    def draw(masses, rows=...):
        return (masses.cumsum(axis=-1)[rows] < generator.random((count, 1))).sum(axis=-1)

    def either(chance, first, second):
        return np.where(generator.random(count) < chance, first, second)

    def of(other):
        return {
            "sensory": lambda: modes(curves)[met],
            "bayes-map": lambda: modes(curves + prior)[met],
            "bayes-mean": lambda: means(curves + prior)[met],
            "bayes-sampling": lambda: draw(softmax(curves + prior, axis=1), met),
            "switching": lambda: either(w, trial["prior_mean"], of("sensory")),
            "switching-prior-sampling": lambda: either(w, draw(np.exp(prior)), of("sensory")),
            "switching-posterior": lambda: either(w, trial["prior_mean"], of("bayes-map")),
            "triple-switching": lambda: either(values["p_bayes"], of("bayes-map"), of("switching")),
        }[other]()

    percept = either(values["lapse"], generator.uniform(0, 360, count), of(rule))
    return (
        np.rint(percept + np.degrees(generator.vonmises(0, values["kappa_motor"], count))).astype(
            int
        )
        % 360
    )
