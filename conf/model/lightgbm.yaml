# @package _global_
# LightGBM with its own defaults. Needs the `compare` extra.
model:
  _target_:
    regression: bttkm.experiments.baselines.light_gbm.LightGBMRegressor
    classification: bttkm.experiments.baselines.light_gbm.LightGBMClassifier
  one_hot: false
  n_estimators: 100
