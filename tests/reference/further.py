"""Vector evidence, efficient coding, report modifiers and states, from their definitions."""

from functools import cache

import numpy as np
from scipy.integrate import quad
from scipy.optimize import brentq
from scipy.special import ive, logsumexp, softmax

from tests.reference.observers import (
    THETA,
    log_prior,
    log_von_mises,
    means,
    modes,
    shared_between_bins,
)


@cache
def warp(anisotropy, period=360):
    """F at each bin, in radians."""

    def integral(end):
        return quad(lambda t: np.exp(anisotropy * np.cos(4 * t * period / 360)), 0, end)[0]

    return np.array([integral(end) for end in np.radians(THETA)]) * 2 * np.pi / integral(2 * np.pi)


def channel_vectors(responses):
    turns = np.exp(2j * np.pi * np.arange(responses.shape[-3]) / responses.shape[-3])
    return np.einsum("...dst,d->...st", responses, turns).reshape(*responses.shape[:-3], -1)


def population(bank, shares, noise, levels=None):
    """The channels' weights, and each coherence's (m, a, b)."""
    levels = slice(None) if levels is None else np.isin(bank.coherences, levels)
    z = channel_vectors(bank.responses[levels].astype(float))
    added = (noise * bank.baseline) ** 2 * bank.filters.directions / 2 * np.eye(z.shape[-1])
    along = np.array([np.cov(each.real.T, bias=True) for each in z]) + added
    across = np.array([each.imag.T @ each.imag / len(each) for each in z]) + added
    mean = z.real.mean(axis=1)
    w = np.linalg.solve(np.tensordot(shares, across, 1), shares @ mean)
    return w, np.column_stack([mean @ w, np.sqrt(along @ w @ w), np.sqrt(across @ w @ w)])


def log_density(vectors, directions, cloud):
    turned = vectors[:, None] * np.exp(-1j * directions)
    m, a, b = cloud
    return -(((turned.real - m) / a) ** 2 + (turned.imag / b) ** 2) / 2 - np.log(a * b)


def log_curves(vectors, clouds, shares, directions):
    each = [
        log_density(vectors, directions, cloud) + np.log(s)
        for cloud, s in zip(clouds, shares, strict=True)
    ]
    return logsumexp(each, axis=0)


def vector_evidence(clouds, shares, level, directions, rings, step):
    """Curves (curve, θ), and a function from the motion's bin to how often each is met."""
    m, a, b = clouds[level]
    low, high = max(m - 6 * max(a, b), 0), abs(m) + 6 * max(a, b)
    nodes, spans = np.polynomial.legendre.leggauss(rings)
    lengths, angles = low + (high - low) * (nodes + 1) / 2, np.radians(np.arange(0, 360, step))
    vectors = np.outer(lengths, np.exp(1j * angles)).ravel()
    areas = np.log(np.repeat(lengths * spans, len(angles)))

    def weights(direction):
        return softmax(log_density(vectors, directions[[direction]], clouds[level])[:, 0] + areas)

    # A curve depends only on the length and on φ − θ, so each ring is worked out once.
    grid = np.radians(np.arange(3601) / 10)
    place = 10 * np.degrees((directions - angles[:, None]) % (2 * np.pi)).clip(max=359.999999)
    below, table = place.astype(int), log_curves(lengths + 0j, clouds, shares, grid)
    curves = table[:, below] + np.diff(table)[:, below] * (place - below)
    return curves.reshape(-1, 360), weights


def von_mises_evidence(kappa, directions):
    curves = kappa * np.cos(np.radians(THETA)[:, None] - directions)
    return curves, lambda direction: softmax(curves[:, direction])


def kappa_of(curves, weights):
    length = abs(weights @ np.exp(1j * np.radians(modes(curves))))
    return brentq(lambda kappa: ive(1, kappa) / ive(0, kappa) - length, 0, 1e6)


def reader(rule, curves, prior, mean, w):
    """From the curves' weights to the distribution of percepts."""
    if rule == "bayes-sampling":
        posteriors = softmax(curves + prior, axis=1)
        return lambda weights: weights @ posteriors
    shaped = rule.startswith("bayes") or rule.endswith("posterior")
    angles = (means if rule == "bayes-mean" else modes)(curves + prior * shaped)
    w *= rule.startswith("switching")
    return lambda weights: w * (mean == THETA) + (1 - w) * shared_between_bins(angles, weights)


def pull(apart, kappa):
    def shape(radians):
        return np.sin(radians) * np.exp(kappa * (np.cos(radians) - 1))

    return (
        0
        if np.isnan(apart)
        else shape(np.radians(apart)) / shape(np.linspace(0, np.pi, 2001)).max()
    )


def edges(values, period):
    """The 361 ends of the intervals that the bins stand for."""
    log_widths = np.zeros(360)
    for k, (cos, sin) in enumerate(
        zip(values.get("bias_cos", ()), values.get("bias_sin", ()), strict=True), 1
    ):
        log_widths += cos * np.cos(k * np.radians(THETA)) + sin * np.sin(k * np.radians(THETA))
    ends = np.append(0, np.cumsum(360 * softmax(log_widths)))
    centres = (ends[1:] + ends[:-1]) / 2
    return ends + np.mean(THETA - centres) - values.get("bias_offset", 0) * 360 / period


def shift(values, direction, before, answered, period):
    pulls = ((values.get("pull_direction", 0), before), (values.get("pull_estimate", 0), answered))
    return (
        sum(size * pull(to - direction, values["kappa_serial"]) for size, to in pulls if size)
        * 360
        / period
    )


def reported(blurred, values, direction, before, answered, period, ends=None):
    """One trial's distribution of estimates before lapses, from that after motor noise."""
    ends = edges(values, period) if ends is None else ends
    total = np.append(0, np.cumsum(np.tile(blurred, 3)))
    moved = ends - shift(values, direction, before, answered, period)
    masses = np.diff(np.interp(moved, np.arange(-360, 721) - 0.5, total))
    if "p_repeat" in values and not np.isnan(answered):
        near = np.exp(log_von_mises(answered, values["kappa_repeat"]))
        masses = (1 - values["p_repeat"]) * masses + values["p_repeat"] * near
    return masses


def distributions(name, trials, parameters, bank=None, rings=24, step=1.0):
    """(trial, bin) for one subject, whose trials are in order. `parameters` is a fit's table."""
    rule, table, period = name.partition("+")[0], trials.table, trials.period
    by_name = {
        n: dict(zip(own["condition"], own["value"], strict=True))
        for n, own in parameters.groupby("parameter")
    }
    values = {n: v.get("", list(v.values())) for n, v in by_name.items()}
    levels, level = np.unique(table["coherence"], return_inverse=True)
    shares = np.bincount(level) / len(table)
    plain, warped = np.radians(THETA), warp(values.get("anisotropy", 0), period)
    if "gain" in values:
        strengths = values["gain"] * levels ** values["exponent"]
    else:
        strengths = values.get("sensitivity", values.get("kappa_evidence"))
    if "population" in name:
        clouds = population(bank, shares, values["noise"], levels)[1]
    elif "vector" in name:
        clouds = [(m, 1, 1) for m in strengths]

    def evidence(at, directions):
        if "population" in name or "vector" in name:
            return vector_evidence(clouds, shares, at, directions, rings, step)
        return von_mises_evidence(strengths[at], directions)

    states = [(1, values["lapse"])]
    if "p_enter" in values:
        states.append((values.get("state_gain", 1), values["state_lapse"]))
    motor = np.exp(log_von_mises(0, values["kappa_motor"]))[THETA[:, None] - THETA]
    direction, estimate, mean = (trials.bins(c) for c in ("direction", "estimate", "prior_mean"))
    blurred = np.empty((len(states), len(table), 360))
    for at in range(len(levels)):
        curves, weights = evidence(at, warped)
        unwarped, usual = evidence(at, plain) if "anisotropy" in values else (curves, weights)
        kappa_evidence = kappa_of(unwarped, usual(0))
        for prior in table["prior"][level == at].unique():
            own = (level == at) & (table["prior"] == prior).to_numpy()
            for state, (gain, _) in enumerate(states):
                kappa, centre = gain * by_name.get("kappa_prior", {}).get(prior, 0), mean[own][0]
                w = kappa / (kappa + kappa_evidence)
                read = reader(rule, curves, log_prior(centre, kappa, values), centre, w)
                for each in np.unique(direction[own]):
                    p = values.get("p_opposite", 0)
                    met = (1 - p) * weights(each) + (p and p * weights((each + 180) % 360))
                    blurred[state, own & (direction == each)] = motor @ read(met)

    masses, ends = np.empty((len(table), 360)), edges(values, period)
    block, trial = table["block"].to_numpy(), table["trial"].to_numpy()
    enter, leave = values.get("p_enter", 0), values.get("p_leave", 1)
    for row in range(len(table)):
        steps = trial[row] - trial[row - 1] if row and block[row] == block[row - 1] else 0
        history = (direction[row - 1], estimate[row - 1]) if steps == 1 else (np.nan, np.nan)
        each = np.array(
            [
                (1 - lapse) * reported(own[row], values, direction[row], *history, period, ends)
                + lapse / 360
                for own, (_, lapse) in zip(blurred, states, strict=True)
            ]
        )
        if not steps:
            belief = np.array([leave, enter]) / (enter + leave)
        belief = belief @ np.linalg.matrix_power([[1 - enter, enter], [leave, 1 - leave]], steps)
        masses[row] = belief[: len(states)] @ each
        belief = (
            belief * each[:, estimate[row]] / masses[row, estimate[row]] if states[1:] else belief
        )
    return masses


def log_likelihood(name, trials, parameters, bank=None, **grid):
    masses = distributions(name, trials, parameters, bank, **grid)
    return np.log(masses[np.arange(len(trials)), trials.bins("estimate")]).sum()


def population_percepts(rule, bank, level, noise, direction, prior, generator):
    """Real responses, noise on each, the observer's likelihood, and its read-out: one a sample."""
    shares = np.full(len(bank.coherences), 1 / len(bank.coherences))
    w, clouds = population(bank, shares, noise)
    responses = bank.responses[level]
    noisy = responses + noise * bank.baseline * generator.standard_normal(responses.shape)
    vectors = channel_vectors(noisy) @ w
    vectors = np.append(vectors, vectors.conj()) * np.exp(1j * np.radians(direction))
    curves = log_curves(vectors, clouds, shares, np.radians(THETA))
    return modes(curves) if rule == "sensory" else means(curves + prior)


def simulate(values, trials, generator):
    """`bayes-mean` with von Mises evidence and every modifier, one trial and one step at a time."""
    table, ends, estimates = trials.table, edges(values, 360), []
    enter, leave = values["p_enter"], values["p_leave"]
    state = before = answered = None
    for trial in table.itertuples():
        if trial.trial == 0:
            state, before, answered = generator.random() < enter / (enter + leave), np.nan, np.nan
        else:
            state = generator.random() < (1 - leave if state else enter)
        seen = np.radians(trial.direction + 180 * (generator.random() < values["p_opposite"]))
        evidence = values["kappa_evidence"] * np.exp(
            1j * generator.vonmises(seen, values["kappa_evidence"])
        )
        prior = (
            values["kappa_prior"]
            * values["state_gain"] ** state
            * np.exp(1j * np.radians(trial.prior_mean))
        )
        moved = np.degrees(generator.vonmises(np.angle(evidence + prior), values["kappa_motor"]))
        moved += shift(values, trial.direction, before, answered, 360)
        estimate = np.searchsorted(ends, (moved - ends[0]) % 360 + ends[0]) - 1
        if trial.trial and generator.random() < values["p_repeat"]:
            estimate = answered + np.rint(np.degrees(generator.vonmises(0, values["kappa_repeat"])))
        if generator.random() < values["state_lapse" if state else "lapse"]:
            estimate = generator.integers(360)
        before, answered = trial.direction, estimate % 360
        estimates.append(answered)
    return trials.with_estimates(estimates, "")
