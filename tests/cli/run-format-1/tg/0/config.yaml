# table sha256: 38271dc73504a9d04b3898666cbf162a96f18531d9c85bc1a003ae210d021803
task: tg
recipe: paper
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
  descriptors: paper
  scaling: range
mlp:
  first_cap: 20
  second_cap: 10
  linear_output: false
  weight_bound: 1.0
  committee: false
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
  epochs: 0
  learning_rate: 0.03
  decay: 0.12
  dropout: 0.1
rbf:
  share: 0.0
  centres: 3000
  steps: 25
split:
  test: 0.25
  column: null
  families: []
  refit: false
