# @package _global_
# BTN-Kernels' CP weights, with the exact second moment. Only what differs from bttkm is listed.
defaults:
  - bttkm
  - _self_

model:
  _target_:
    regression: bttkm.BTNRegressor
    classification: bttkm.BTNClassifier
  feature_offset: 0.2
  noise: learned
  rank_tol: 1.0e-7

R_max: ${dataset.thesis.btn.R_max}
a0: ${dataset.thesis.btn.a0}
c0: ${dataset.thesis.btn.c0}
