version: 0.2.0
experiment: exposure
seed: 0
n_jobs: 1
cache: outputs/.cache
dask: null
roles:
- tuning
- validation
datasets: null
repeats: 3
rows: 5000
