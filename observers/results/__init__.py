"""From optima to tables."""
