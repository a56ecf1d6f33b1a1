"""Laquitaine & Gardner (2018) and Chan (2024): their design, data, analyses and results."""
