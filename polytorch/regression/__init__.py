"""Regression on tensors. Nothing here knows of chemistry or of units."""
