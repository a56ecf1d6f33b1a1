"""From an observer's parameters to the probability of each response."""
