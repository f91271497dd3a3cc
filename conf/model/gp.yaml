# @package _global_
# The thesis's baseline: an exact GP with one squared-exponential length scale.
model:
  _target_:
    regression: bttkm.experiments.baselines.exact_gp.GPRegressor
    classification: bttkm.experiments.baselines.exact_gp.GPClassifier
  kernel: squared_exponential
  tuning_rows: 1500  # the kernel is tuned on at most this many training rows; the solve uses all
