"""The kernels that Numba compiles for the CPU."""
