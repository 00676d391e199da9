# @package _global_
defaults:
  - /table_defaults
