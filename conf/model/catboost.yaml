# @package _global_
# CatBoost with its own defaults. Needs `make peers`.
model:
  _target_:
    regression: bttkm.experiments.baselines.boosting.CatBoostRegressor
    classification: bttkm.experiments.baselines.boosting.CatBoostClassifier
  one_hot: false
  iterations: null  # CatBoost's default, 1,000
  one_hot_max_size: null
