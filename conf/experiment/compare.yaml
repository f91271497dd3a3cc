# @package _global_
# model=auto beside its peers. CatBoost and NGBoost need `make peers`.
defaults:
  - /splits
  - _self_

experiment: compare
datasets: [yacht, energy, concrete, airfoil, spambase, adult]
tables: []  # further CSV files, by path or pattern, each with its target last
task: null  # of those files: regression, classification, or null to infer it for each
models: [auto, catboost, ngboost, gp_ard]
only:  # a model listed here runs on these datasets alone; null removes the restriction
  ngboost: [yacht, energy, concrete, airfoil]
  gp_ard: [yacht, energy, concrete, airfoil]
