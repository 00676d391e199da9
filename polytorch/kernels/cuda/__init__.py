"""The kernels that Triton compiles for a GPU."""
