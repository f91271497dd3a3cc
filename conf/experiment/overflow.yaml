# @package _global_
# Section 3-2 and Figure 3-2: how many inputs each model takes before its products leave float64.
experiment: overflow
models: [btn, bttkm, bttkm_stable]
dims: [5, 10, 20, 30, 40, 50, 60, 70, 80, 90, 100, 110, 120, 130, 150, 1000, 10000]
trials: 20         # trial i draws its data and its start from seed + i
stable_trials: 5   # at most this many for bttkm_stable, which is the slowest and varies little
wide_above: 150    # past this many inputs, there are at most `wide_trials` trials
wide_trials: 1
n_train: 100
R_max: 3
M_max: 3
max_iter: 10
target_scale: 1000  # as in the thesis's script; its text leaves this out

# btn and bttkm only. bttkm_stable is BTTKMRegressor with its default prior and basis.
feature_offset: 0.2
start_variance: [0, 0.1]  # one number or several: no covariance, and the text's 0.1 I
a0: 1.0e-2
b0: 1.0e-3
