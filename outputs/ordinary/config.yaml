version: 0.3.0
experiment: ordinary
seed: 0
n_jobs: 1
cache: outputs/.cache
dask: null
models:
- auto
- catboost
- lightgbm
- linear
datasets: null
roles: null
tables: []
max_rows: 5000
exceptions:
  soybean:
    catboost:
      one_hot_max_size: 255
