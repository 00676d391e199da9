"""From an instrument's file to a tidy table of moduli."""
