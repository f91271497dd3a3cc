# @package _global_
# The thesis's model, sampled from its variational fit. Only what differs from bttkm is listed.
defaults:
  - bttkm
  - _self_

model:
  inference: gibbs
  n_chains: 4
  n_draws: 200  # sweeps per chain, after a burn-in of half as many
