"""Figures as printed in Laquitaine & Gardner (2018), Neuron 97:462, and in Chan (2024)."""

AIC_DIFFERENCES = {
    "switching": 0,
    "switching-prior-sampling": -82,
    "switching-posterior": 21,
    "bayes-sampling": 66,
    "bayes-sampling+cardinal": 123,
    "bayes-mean": 363,
    "bayes-mean+tailed": 395,
    "bayes-map": 395,
    "bayes-map+per-dot+tailed": 429,
    "bayes-map+cardinal": 471,
    "bayes-map+tailed": 483,
    "bayes-mean+per-dot+tailed": 545,
    "bayes-mean+per-dot": 575,
    "bayes-map+per-dot": 829,
    "bayes-mean+motion-energy": 1151,
    "bayes-map+motion-energy": 1377,
    "sensory": 13950,
}
"""Mean AIC less that of `switching`, over 12 subjects."""

PRIOR_WIDTHS = {
    ("switching", "80"): (91, 0.009),
    ("switching", "40"): (72, 0.005),
    ("switching", "20"): (31, 0.06),
    ("switching", "10"): (18, 0.42),
    ("bayes-map", "80"): (96, 0.0005),
    ("bayes-map", "40"): (73, 0.0009),
    ("bayes-map", "20"): (38, 0.08),
    ("bayes-map", "10"): (23, 0.012),
}
"""Median fitted standard deviation in degrees, and the Wilcoxon p against the true one."""

HALVES_P = {
    "aic": 0.62,
    "kappa_prior[80]": 0.90,
    "kappa_prior[40]": 0.30,
    "kappa_prior[20]": 0.23,
    "kappa_prior[10]": 0.10,
}

# Means with their 95% intervals.
SLOPE_CORRELATION = 0.84, 0.73, 0.94
PRIOR_ATTRACTION = 4.35, 3.14, 5.57
TAU = 14.9, 6.1, 23.7

CHAN_OBSERVERS = "bayes-map", "switching", "triple-switching"
CHAN_AIC = {
    "1": (8069.45, 7591.40, 7202.20),
    "2": (9667.11, 8423.83, 8192.80),
    "7": (8057.95, 7405.35, 7262.00),
    "10": (13854.59, 13035.85, 12921.80),
    "12": (13556.87, 12856.05, 12777.60),
}
"""By subject, in the order of `CHAN_OBSERVERS`."""
