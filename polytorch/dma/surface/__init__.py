"""The networks that model the moduli over temperature and frequency, and their fitting."""
