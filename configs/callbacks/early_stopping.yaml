# Ends an mBFO search once its median run has stopped improving.
early_stopping:
  _target_: lightning.pytorch.callbacks.EarlyStopping
  monitor: median_cost
  min_delta: 0.0
  patience: 10 # points on the curve, which has at most 200
  strict: false # other stages have no such curve
