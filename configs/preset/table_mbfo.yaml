# @package _global_
# The network of Epure et al. (2021): the fittest of several runs of mBFO, with no gradients
data:
  scaling: range
mlp:
  weight_bound: 0.5
  committee: false
mbfo:
  evaluations: 100000
  runs: 10
refine:
  epochs: 0
rbf:
  share: 0.0
