"""Material cards for finite-element solvers."""
