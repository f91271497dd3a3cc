# @package _global_
# Variational inference beside Gibbs sampling of the same network, on the same splits.
defaults:
  - /splits
  - _self_

experiment: posterior
datasets: [yacht, energy, concrete, airfoil]
network: bttkm  # a single-network option of `model`, such as btn_exact for CP weights
n_chains: 4
n_draws: 200    # sweeps per chain, after a burn-in of half as many
