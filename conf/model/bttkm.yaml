# @package _global_
# The thesis's Algorithm 1. A value under `model` may be given per task, as feature_offset is.
model:
  _target_:
    regression: bttkm.BTTKMRegressor
    classification: bttkm.BTTKMClassifier
  basis: power
  feature_offset: {regression: 0.0, classification: 0.2}  # the text has no offset
  likelihood: {classification: gaussian}                  # labels become targets of ±1
  prior: zero
  init: identity  # the text starts from `random`, which can collapse to f = 0
  noise: held     # τ stays at a0/b0 until the last sweep
  ard: plain      # `fast` adds the gauge step and the fixed-point δ update
  prune_features: false
  rank_tol: 1.0e-4
  max_bins: null

M_max: ${dataset.thesis.M_max}
R_max: ${dataset.thesis.bttkm.R_max}
a0: ${dataset.thesis.bttkm.a0}
c0: ${dataset.thesis.bttkm.c0}
b0: 1.0e-3
d0: 1.0e-6
g0: 1.0e-6
h0: 1.0e-6
max_iter: 50
tol: 1.0e-4
prune: true
