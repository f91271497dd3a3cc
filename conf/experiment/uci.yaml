# @package _global_
# One model on one dataset, over random splits.
defaults:
  - _self_
  - /splits
  - /dataset: concrete
  - /model: bttkm

experiment: uci
model:
  name: ${hydra:runtime.choices.model}
dataset:
  name: ${hydra:runtime.choices.dataset}
  thesis:  # for a dataset that Table 3-1 does not have: its settings for concrete and airfoil
    M_max: 20
    bttkm: {R_max: 5, a0: 1.0e-2, c0: 1.0e-5}
    btn: {R_max: 25, a0: 1.0e-3, c0: 1.0e-5}
