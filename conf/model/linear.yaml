# @package _global_
# Ridge or logistic regression on one-hot columns.
model:
  _target_:
    regression: bttkm.experiments.baselines.linear.make_ridge_regression
    classification: bttkm.experiments.baselines.linear.make_logistic_regression
  one_hot: false
