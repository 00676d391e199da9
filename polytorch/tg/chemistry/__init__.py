"""A polymer as an endless chain of atoms."""
