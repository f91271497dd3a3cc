# @package _global_
# CatBoost with the MultiQuantile loss, at 0.05, 0.25, 0.5, 0.75 and 0.95. Needs `make peers`.
model:
  _target_:
    regression: bttkm.experiments.baselines.boosting.CatBoostQuantiles
  one_hot: false
  iterations: null
