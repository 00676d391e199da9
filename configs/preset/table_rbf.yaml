# @package _global_
# The network of Kopal et al. (2019), with its spread and size chosen on validation rows
rbf:
  grow: true
  centres: 500
