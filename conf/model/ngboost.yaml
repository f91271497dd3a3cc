# @package _global_
# NGBoost, stopped early on a fifth of the training rows. Needs `make peers`.
model:
  _target_:
    regression: bttkm.experiments.baselines.boosting.NGBoostRegressor
  iterations: 2000
  patience: 50  # iterations without improvement before it stops
