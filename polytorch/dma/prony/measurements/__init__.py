"""Sweeps, relaxation and creep tests, and their common form."""
