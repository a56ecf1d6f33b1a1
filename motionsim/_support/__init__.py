"""Plumbing that every package shares: errors, files, cache keys, compilation, limits, style."""
