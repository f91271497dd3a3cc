version: 0.2.0
experiment: thesis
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
- energy_thesis
- energy
- concrete
- airfoil
- spambase
- adult
models:
- gp
- btn
- btn_exact
- tkrr
- spbtn
- bttkm
only:
  gp:
  - yacht
  - energy_thesis
  - energy
  - concrete
  - airfoil
  - spambase
  btn_exact:
  - yacht
  - energy_thesis
  - energy
  - concrete
  - airfoil
  spbtn:
  - yacht
  - energy_thesis
  - concrete
  - airfoil
