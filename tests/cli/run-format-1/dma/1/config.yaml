# table sha256: 720c29ec424c530939e9bc78156e1302be3194f64b543c0e70984fd31a137901
task: dma
recipe: paper
seed: 1
trainer:
  accelerator: cpu
  checkpoint_seconds: 30.0
cv:
  folds: 0
  column: null
data:
  inputs: []
  passes: null
rbf:
  spread: 7.0
  centres: 30
  iterations: 40
  log_space: false
  outputs: 3
  search: false
  rule: ols
  goal: 1.0e-06
split:
  test_frequency_Hz: 1.0
  validation: 0.15
  whole: false
  refit: false
example:
  noise: 0.02
  seed: 0
