import numpy as np

from motionsim import profile
from observers import Parameter, ReadOut, prior_modifier, rule
from observers.rules import likelihood_peak, prior_mean

TURNS = np.exp(1j * np.radians(np.arange(360)))


# A rule gives each read-out's probability. `strengths` has kappa_prior, kappa_evidence and its own
# parameters. The other read-outs are posterior_mode, posterior_mean, posterior_sample and prior_sample.
@rule("coin-switching", parameters=[Parameter.probability("p_prior")])
def coin_switching(strengths):
    return {prior_mean: strengths["p_prior"], likelihood_peak: 1 - strengths["p_prior"]}


# A new read-out maps posteriors (curve, bin) to degrees.
sharpened_mean = ReadOut.of_posterior(lambda posteriors: np.angle(posteriors**2 @ TURNS, deg=True))


@rule("bayes-sharpened")
def bayes_sharpened(strengths):
    return {sharpened_mean: 1}


# A prior modifier reshapes log priors (…, bin). At 0, its parameter must leave them unchanged.
@prior_modifier("axial", Parameter.probability("opposite"), needs_learnt_prior=True)
def axial(log_priors, opposite, period):
    priors = np.exp(log_priors)
    return np.log((1 - opposite) * priors + opposite * np.roll(priors, 180, axis=-1) + 1e-300)


# A spatial profile is the spectrum of even + i·odd, in cycles/deg along and across the motion.
@profile("log-gabor")
def log_gabor(along, across, peak, filters):
    octaves = np.log2(np.maximum(along, 1e-9) / peak)
    return np.exp(-(octaves**2) - 2 * (across / peak) ** 2)
