"""Copolymers, blends and chains of finite length, on top of a model of homopolymers."""
