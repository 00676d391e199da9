"""The numbers by which a model knows a repeat unit."""
