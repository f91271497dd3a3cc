"""The hyperparameters of the ensemble that were chosen by their scores on the tuning tables.

``experiment=ordinary`` evaluates a change. The kernel's optimiser has six more, in
`bttkm.inference.kernel.settings`. Limits on time and memory, significance levels and solver
tolerances are defined beside the code that uses them.
"""

from typing import NamedTuple


class TensorTrainSize(NamedTuple):
    """The settings of a tensor-train member; `bttkm.features.design.BasisConfig` has the basis's.

    Mean-field inference over-regularises, and ``tempering`` (κ) compensates for that.
    """

    rank: int
    basis_count: int
    decay: float
    sweeps: int = 12
    tempering: float = 2.5
    function_set: str = "cosine"
    rank_fraction: float = 0.8


# Each sequence is evaluated from small to large: one for interactions, and one for thresholds.
TENSOR_TRAIN_SIZES = (
    (TensorTrainSize(5, 14, decay=1.5), TensorTrainSize(6, 24, decay=1.0, tempering=4.0)),
    (TensorTrainSize(4, 32, decay=1.0, sweeps=9, rank_fraction=0.5),),
)
# For a noise-free table that the exact member cannot take.
NOISE_FREE_SIZE = TensorTrainSize(6, 16, decay=2.5, sweeps=40, function_set="polynomial")
WARM_UP_TEMPERING = 10.0  # lets interactions grow before ARD starts
BINS_PER_NOISE_STD = 24.0  # divided by the residual std of the standardised target
HARD_CLASS_FRACTION = 0.8  # tensor trains go to the classes with this fraction of the errors

# The additive model.
CURVE_BASIS_COUNT = 7  # features of a smooth curve, the constant included
SKEW_RATIO = 4.0  # an input that spans this factor also gets a logarithmic term
MAX_NEIGHBOR_CORRELATION = 0.3  # per-value effects that correlate more are a smooth curve

# The kernel member has this many inducing points, times the square root of the number of rows.
COARSE_INDUCING_FACTOR = 7.0
FINE_INDUCING_FACTOR = 32.0
WIDE_INDUCING_FACTOR = 56.0
# Class indicators are not Gaussian, so their marginal likelihood overstates the evidence.
CLASS_TEMPERING = 0.2

# Selection. An improvement is the fraction of the out-of-fold loss that a candidate removes.
MIN_IMPROVEMENT = 0.01  # justifies the fine kernel member
CLEAR_IMPROVEMENT = 0.03  # justifies principal components, more inducing points or one more sweep
GROWTH_IMPROVEMENT = 0.09  # justifies the next size of tensor train
LARGE_IMPROVEMENT = 0.15  # suggests that far more is possible
MIN_NONADDITIVE_ROWS = 100  # the kernel's improvement times the rows, for trains to be evaluated
MIN_STACK_WEIGHT = 0.03  # a lighter member is dropped

# The target's distribution.
ROWS_PER_MEAN_KNOT = 500  # residuals behind each set of quantiles
SHAPE_PRIOR_ROWS = 10  # the weight of the logistic prior on those quantiles
ROWS_PER_DEGREE_OF_FREEDOM = 3.8  # over 1, since selection and dispersion also saw the residuals
MAX_NOISE_UNDERESTIMATE = 3.0  # the noise is at most this times the in-sample error
EXACT_VARIANCE_INFLATION = 2.0  # a fold has too few residuals to calibrate that member's tails

# Solvers and robustness.
ADDITIVE_ITERATIONS = 9
ADDITIVE_REFIT_ITERATIONS = 3  # after a fold is excluded
MIN_RANDOM_EFFECT_SCORE = 4.0  # in standard errors
MAX_INITIAL_PRECISION = 1e4  # a random start cannot reach a higher noise precision
ROUNDING_TOLERANCE = 0.03  # times the exact member's leave-one-out RMSE
EXACT_RANK = 12
EXACT_BASIS_COUNT = 24
MIN_LIMIT_FRACTION = 0.02  # an extreme value that this fraction of the rows share is a limit
MAX_VARIANCE_RATIO = 100.0  # rows with more than this times the median Var[f] are not calibrated
