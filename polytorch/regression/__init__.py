"""Regression on tensors: evolved MLPs, an RBF network, intervals and a domain.

A task turns its table into `Features`, describes what it predicts as a `Target`, and calls
`fitting.fit`. Nothing here knows of chemistry or of particular units.
"""
