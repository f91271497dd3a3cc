# @package _global_
# Bayesian ALS beside ALS, at the settings of Menzen, Kok and Batselier (2021).
experiment: bayesian_als
orthogonalize: true

# Random tensor trains.
trials: 20
shape: [5, 5, 5]
rank: 3
max_iter: 5                # sweeps per sample
prior_std: 200             # of each entry of a core
prior_error: 10            # prior mean: the true core plus this much noise, at the true norm
snr: 0                     # dB, for the error against the number of samples, and for the image
samples: [1, 2, 5, 10, 20, 50, 100]
snrs: [0, 5, 10, 15, 20, 25]
snr_samples: 10            # samples at each of `snrs`

# An image, as a tensor whose axes all have size 4.
image: null                # an image file; null is scikit-learn's china.jpg
image_size: 256            # pixels per side
image_rank_tol: 0.1        # the ranks are those of a TT-SVD of the clean image at this error
image_samples: 10
image_max_iter: 3
image_prior_std: 1000      # the brightest pixel is 255
