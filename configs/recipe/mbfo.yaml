# @package _global_
recipe: mbfo
