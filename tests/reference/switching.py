"""The switching observer in closed form, quick enough to differentiate and to maximise."""

import numpy as np
from scipy.optimize import brentq
from scipy.special import ive

from observers import Trials, paper_design
from tests.reference.observers import THETA, log_von_mises

TRUTH = {
    "kappa_evidence": {0.06: 2, 0.24: 12},
    "kappa_prior": {20: 6, 80: 1.5},
    "kappa_motor": 40,
    "lapse": 0.05,
}


def small_design(trials, seed=0, subject="1"):
    """Two coherences and two priors, in blocks of 200."""
    table = paper_design(trials, seed).table
    return Trials(
        table.assign(
            subject=subject,
            coherence=np.where(table["coherence"] == 0.06, 0.06, 0.24),
            prior=np.where(table["block"] % 2, "80", "20"),
        )
    )


def by_key(parameters):
    """{(parameter, condition): value}, from one fit's rows."""
    return parameters.set_index(["parameter", "condition"])["value"].to_dict()


def log_likelihood(table, values):
    """Without `kappa_prior`, this is the sensory observer."""
    motor, lapse = np.exp(log_von_mises(0, values["kappa_motor", ""])), values["lapse", ""]
    coherences, priors = table["coherence"].to_numpy(), table["prior"].to_numpy()
    estimate, total = table["estimate"].to_numpy(), 0.0
    errors = np.rint(estimate - table["direction"].to_numpy()).astype(int) % 360
    offsets = np.rint(estimate - table["prior_mean"].to_numpy()).astype(int) % 360
    for coherence in np.unique(coherences):
        kappa = values["kappa_evidence", f"{coherence:g}"]
        sensed = motor[THETA[:, None] - THETA] @ np.exp(log_von_mises(0, kappa))
        for prior in set(priors):
            own = (coherences == coherence) & (priors == prior)
            strength = values.get(("kappa_prior", prior), 0)
            mixed = strength * motor[offsets[own]] + kappa * sensed[errors[own]]
            total += np.log((1 - lapse) * mixed / (strength + kappa) + lapse / 360).sum()
    return total


def resultant(kappa):
    return ive(1, kappa) / ive(0, kappa)


def concentration(length):
    return brentq(lambda kappa: resultant(kappa) - length, 1e-9, 1e5)
