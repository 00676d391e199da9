# table sha256: 38271dc73504a9d04b3898666cbf162a96f18531d9c85bc1a003ae210d021803
task: tg
recipe: default
seed: 0
trainer:
  accelerator: cpu
  checkpoint_seconds: 30.0
cv:
  folds: 0
  column: null
data:
  families: []
  inputs: []
  descriptors: default
  scaling: standard
mlp:
  first_cap: 20
  second_cap: 10
  linear_output: true
  weight_bound: 0.25
  committee: true
mbfo:
  evaluations: 200
  runs: 2
  first_run: 0
  population: 20
  lifetime: 100
  swims: 4
  generations: 4
  dispersal: 0.25
  step: 0.1
  swarming: false
  adaptive_dispersal: true
  local_search: 10
refine:
  epochs: 2
  learning_rate: 0.03
  decay: 0.12
  dropout: 0.1
rbf:
  share: 0.6
  centres: 3000
  steps: 1
split:
  test: 0.25
  column: null
  families: []
  refit: true
