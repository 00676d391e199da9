"""How temperature moves the curves, and whether they then coincide."""
