version: 0.2.0
experiment: completion
seed: 0
n_jobs: 1
cache: outputs/.cache
dask: null
methods:
- bayesian_als
- cp
- tucker
hidden_fraction: 0.4
mask_seed: 1000
tensors: []
key: null
baseline_ranks:
- 2
- 4
- 8
- 16
- 32
- 64
baseline_max_iter: 200
shape:
- 30
- 30
- 30
rank: 4
snr: 20.0
image: null
image_size: 256
