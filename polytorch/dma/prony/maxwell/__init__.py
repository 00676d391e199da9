"""The generalised Maxwell model, and how it is fitted."""
