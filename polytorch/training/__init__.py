"""Training under Lightning: modules, callbacks, devices and the run folder."""
