"""From probabilities to optima, with their uncertainty and cross-validation."""
