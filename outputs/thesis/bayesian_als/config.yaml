experiment: bayesian_als
seed: 0
n_jobs: -1
cache: outputs/.cache
dask: null
orthogonalize: true
trials: 20
shape:
- 5
- 5
- 5
rank: 3
max_iter: 5
prior_std: 200.0
prior_error: 10.0
snr: 0.0
samples:
- 1
- 2
- 5
- 10
- 20
- 50
- 100
snrs:
- 0.0
- 5.0
- 10.0
- 15.0
- 20.0
- 25.0
snr_samples: 10
image: null
image_size: 256
image_rank_tol: 0.1
image_samples: 10
image_max_iter: 3
image_prior_std: 1000.0
