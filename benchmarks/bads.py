"""Our `switching` fit beside PyBADS on a plain NumPy likelihood, on one core each."""

from functools import partial

import numpy as np
from pybads import BADS
from threadpoolctl import threadpool_limits

from benchmarks.measure import at_best, heading, row
from observers import fit, read_trials

_STARTS = 6
_COSINES = np.cos(np.radians(np.arange(360)))


def von_mises(kappa):
    masses = np.exp(np.multiply.outer(kappa, _COSINES - 1))
    return masses / masses.sum(axis=-1, keepdims=True)


def switching_loss(table):
    """Minus the log-likelihood, from the logs of each κe, each κp, κ_motor and the lapse rate."""
    level, prior = (table[name].factorize()[0] for name in ("coherence", "prior"))
    errors, offsets = (
        (table["estimate"].round() - table[name].round()).to_numpy(int) % 360
        for name in ("direction", "prior_mean")
    )

    def loss(logs):
        *kappas, motor, lapse = np.exp(np.ravel(logs))
        evidence, priors = np.split(np.array(kappas), [level.max() + 1])
        noise = von_mises(motor)
        sensed = np.fft.irfft(np.fft.rfft(von_mises(evidence)) * np.fft.rfft(noise))
        weight = priors[prior] / (priors[prior] + evidence[level])
        mixed = weight * noise[offsets] + (1 - weight) * sensed[level, errors]
        return -np.log((1 - lapse) * mixed + lapse / 360).sum()

    return loss, level.max() + prior.max() + 3


def bads(path):
    heading(
        f"`switching` beside PyBADS, each with {_STARTS} starts",
        *("Subject", "Ours (s)", "PyBADS (s)", "Ratio", "Our log-likelihood less its best"),
    )
    trials = read_trials(path)
    for subject in trials.subjects[:3]:
        own, found = trials.select([subject]), []
        loss, kappas = switching_loss(own.table)
        # Hard and then plausible bounds, for each concentration and for the lapse rate.
        bounds = np.log([[1e-3, 1e4, 0.3, 100]] * kappas + [[1e-6, 0.99, 0.005, 0.15]]).T

        def search(loss=loss, bounds=bounds, found=found):
            for seed in range(_STARTS):
                start = np.random.default_rng(seed).uniform(*bounds[2:])
                options = {"display": "off", "random_seed": seed, "uncertainty_handling": False}
                found.append(-BADS(loss, start, *bounds, options=options).optimize()["fval"])

        with threadpool_limits(1):
            theirs, ours = at_best([search, partial(fit, "switching", own, jobs=1)], 1, 2)
        gain = fit("switching", own, jobs=1).table["log_likelihood"][0] - max(found)
        row(subject, f"{ours:.2f}", f"{theirs:.1f}", f"{theirs / ours:.0f}×", f"{gain:.2f}")
