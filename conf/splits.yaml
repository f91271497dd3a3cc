# The keys shared by the experiments that score models on random splits.
splits: 10  # split i trains on the first 90 % of RandomState(seed + i).permutation(N)
save_models: false  # true writes each fitted model into the run's output directory

# null leaves a setting to the model: to Table 3-1 for the thesis's models.
R_max: null     # largest rank
M_max: null     # features per input
a0: null        # shape and rate of the Gamma prior on the noise precision τ
b0: null
c0: null        # ... on the rank precisions λ
d0: null
g0: null        # ... on the feature precisions δ
h0: null
max_iter: null  # maximum number of sweeps
tol: null       # stop when the ELBO's relative change is below this
prune: null
