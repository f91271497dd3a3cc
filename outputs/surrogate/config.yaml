version: 0.3.0
experiment: surrogate
seed: 0
n_jobs: 1
cache: outputs/.cache
dask: null
functions:
- borehole
- piston
- wing_weight
- circuit
- ishigami
- sobol_g
- friedman
- branin
- hartmann
runs:
- 50
- 100
- 200
repeats: 1
index_functions:
- ishigami
- borehole
index_runs: 200
index_noise:
- 0.0
- 0.1
index_repeats: 5
explore_functions:
- borehole
- piston
- wing_weight
- circuit
- ishigami
- sobol_g
- friedman
- branin
- hartmann
explore_start: 60
explore_runs: 40
explore_repeats: 10
search_functions:
- borehole
- piston
- wing_weight
- circuit
- ishigami
- sobol_g
- friedman
- branin
- hartmann
search_start: 20
search_batches:
- 5
- 5
- 5
- 5
search_repeats: 1
