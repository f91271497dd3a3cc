# @package _global_
# An exact GP with a Matérn 5/2 kernel and one length scale per input.
defaults:
  - gp
  - _self_

model:
  kernel: matern_ard
