"""From an observer, its values and some trials, to the probability of every response."""
