version: 0.2.0
experiment: rank_recovery
seed: 0
n_jobs: 1
cache: outputs/.cache
dask: null
true_ranks:
- 3
- 3
true_features:
- 4
- 4
- 3
core_variance: 10.0
noise_variance: 0.001
trials: 20
n_train:
- 100
- 300
R_max: 5
M_max: 5
c0: 1.0e-12
d0: 1.0e-12
g0: 1.0e-12
h0: 1.0e-12
max_iter: 300
tol: 1.0e-05
restarts: 3
min_evidence: 10.0
