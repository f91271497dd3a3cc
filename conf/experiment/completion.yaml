# @package _global_
# Tensor completion by Bayesian ALS, beside tensorly's masked CP and Tucker decompositions.
experiment: completion
methods: [bayesian_als, cp, tucker]   # cp and tucker need the compare extra
hidden_fraction: 0.4       # of the entries, hidden at random from every method
mask_seed: 1000            # with 0.4, the mask of the transdim benchmarks
tensors: []                # .npz files or patterns, instead of the two tensors below
key: null                  # the array to read from each file; null if it holds only one
baseline_ranks: [2, 4, 8, 16, 32, 64]   # cp and tucker choose on a tenth of the observed entries
baseline_max_iter: 200

# A random tensor train with Gaussian noise.
shape: [30, 30, 30]
rank: 4
snr: 20                    # dB

# A greyscale image, as a matrix.
image: null                # an image file; null is scikit-learn's china.jpg
image_size: 256            # pixels per side
