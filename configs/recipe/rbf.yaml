# @package _global_
recipe: rbf
