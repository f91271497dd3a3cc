version: 0.3.0
experiment: compare
seed: 0
n_jobs: 1
cache: outputs/.cache
dask: null
R_max: null
M_max: null
a0: null
b0: null
c0: null
d0: null
g0: null
h0: null
max_iter: null
tol: null
prune: null
splits: 10
save_models: false
datasets:
- yacht
- energy
- concrete
- airfoil
- spambase
- adult
models:
- auto
- catboost
- ngboost
- gp_ard
only:
  ngboost:
  - yacht
  - energy
  - concrete
  - airfoil
  gp_ard:
  - yacht
  - energy
  - concrete
  - airfoil
tables: []
task: null
