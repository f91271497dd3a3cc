"""The records of the models and summaries in a model file.

A key is the name of its field. To add a field, give it a default in its class, and add
``name=Field(CODEC, has_default=True)`` here: files that lack the key then still open.
"""

import numpy as np

from bttkm.families.records import LINK, SUPPORT
from bttkm.features.marginal import Marginal
from bttkm.members.records import MEMBER
from bttkm.model.background import BackgroundData
from bttkm.model.classification import ClassificationModel, Logistic, Probit
from bttkm.model.ensemble import Ensemble
from bttkm.model.forecast import Forecast, SeriesForecasts, TimeAxis
from bttkm.model.multi_output import MultiOutput
from bttkm.model.noise import (
    AuxiliaryModel,
    CalibratedNoise,
    OutOfFoldPredictions,
    ResidualQuantiles,
    StudentNoise,
)
from bttkm.model.ranges import FeatureRanges
from bttkm.model.regression import RegressionModel
from bttkm.model.summary import EnsembleSummary, NetworkSummary
from bttkm.model.trend import Trend
from bttkm.serialization import (
    BOOLEAN,
    FINITE,
    INDICES,
    LABELS,
    LOWER_LIMIT,
    MASK,
    MATRIX,
    MATRIX_WITH_NAN,
    NONNEGATIVE,
    NONNEGATIVE_INTEGER,
    NONNEGATIVE_MATRIX,
    NONNEGATIVE_VECTOR,
    POSITIVE,
    SORTED_VECTOR,
    STRING,
    VECTOR,
    ArrayOf,
    Constraint,
    DictOf,
    Field,
    ListOf,
    Nullable,
    Pair,
    Record,
    Scalar,
    TaggedUnion,
    TrainingData,
    TupleOf,
)

WEIGHTED_SUM = Record(
    Ensemble,
    Constraint(
        "weights has one entry per member, and a positive sum",
        lambda function: len(function.weights) == len(function.members) and function.weights.any(),
    ),
    members=ListOf(MEMBER),
    weights=NONNEGATIVE_VECTOR,
    intercept=FINITE,
)
FUNCTION = TaggedUnion(weighted_sum=WEIGHTED_SUM)

FEATURE_RANGES = Record(
    FeatureRanges,
    Constraint(
        "the limits have the shape (2, D), and the masks (D,)",
        lambda ranges: (
            ranges.limits.shape
            == ranges.percentile_limits.shape
            == (2, len(ranges.has_missing))
            == (2, len(ranges.averaged))
        ),
    ),
    limits=MATRIX,
    percentile_limits=MATRIX,
    has_missing=MASK,
    averaged=MASK,
    imputation_table=Field(Nullable(MATRIX_WITH_NAN), has_default=True),
)
TREND = Record(
    Trend,
    Constraint(
        "input_indices are distinct",
        lambda trend: len(set(trend.input_indices)) == len(trend.input_indices),
    ),
    Constraint(
        "limits and slopes have the shape (2, len(input_indices))",
        lambda trend: trend.limits.shape == trend.slopes.shape == (2, len(trend.input_indices)),
    ),
    input_indices=INDICES,
    limits=MATRIX,
    slopes=MATRIX,
    variances=NONNEGATIVE_VECTOR,
    logarithmic=BOOLEAN,
    exposure_index=Field(Nullable(NONNEGATIVE_INTEGER), has_default=True),
)
HAS_NORMALISED_WEIGHTS = Constraint(
    "weights sums to 1", lambda record: np.isclose(record.weights.sum(), 1.0)
)
MARGINAL = Record(
    Marginal,
    HAS_NORMALISED_WEIGHTS,
    Constraint(
        "weights has one entry per value",
        lambda marginal: len(marginal.weights) == len(marginal.values),
    ),
    values=ArrayOf("f", (1,), "finite or NaN", lambda values: ~np.isinf(values)),
    weights=NONNEGATIVE_VECTOR,
)
WEIGHTED_ROWS = Record(
    BackgroundData,
    HAS_NORMALISED_WEIGHTS,
    Constraint("weights has one entry per row", lambda data: len(data.weights) == len(data.rows)),
    Constraint(
        "targets has one entry per row",
        lambda data: data.targets is None or len(data.targets) == len(data.rows),
    ),
    rows=MATRIX_WITH_NAN,
    weights=NONNEGATIVE_VECTOR,
    total_weight=POSITIVE,
    sampled=BOOLEAN,
    targets=TrainingData(VECTOR),
)
BACKGROUND = Record(
    BackgroundData,
    *WEIGHTED_ROWS.constraints,
    Constraint(
        "marginals has one entry per column of rows",
        lambda data: data.marginals is None or len(data.marginals) == data.rows.shape[1],
    ),
    Constraint(
        "training_sample has the columns of rows",
        lambda data: (data.training_sample or data).rows.shape[1] == data.rows.shape[1],
    ),
    **WEIGHTED_ROWS.fields,
    marginals=Field(Nullable(ListOf(MARGINAL)), has_default=True),
    training_sample=Field(TrainingData(WEIGHTED_ROWS), has_default=True),
)

AUXILIARY_MODEL = Record(
    AuxiliaryModel, function=MEMBER, input_indices=INDICES, limits=Pair(FINITE, FINITE)
)
RESIDUAL_QUANTILES = Record(
    ResidualQuantiles, mean_knots=SORTED_VECTOR, logits=SORTED_VECTOR, quantiles=MATRIX
)
STUDENT_NOISE = Record(
    StudentNoise,
    constant=POSITIVE,
    dof=Scalar(float, "finite and > 2", lambda dof: 2 < dof < np.inf),
)
CALIBRATED_NOISE = Record(
    CalibratedNoise,
    constant=POSITIVE,
    latent_variance_scale=NONNEGATIVE,
    max_calibrated_variance=NONNEGATIVE,
    dispersion_model=AUXILIARY_MODEL,
    residual_quantiles=RESIDUAL_QUANTILES,
    support=SUPPORT,
    min_mean=LOWER_LIMIT,
    zero_model=Nullable(AUXILIARY_MODEL),
)
NOISE = TaggedUnion(student=STUDENT_NOISE, calibrated=CALIBRATED_NOISE)
OOF_PREDICTIONS = Record(
    OutOfFoldPredictions,
    Constraint(
        "parameters has one column per entry of folds",
        lambda predictions: predictions.parameters.shape[1] == len(predictions.folds),
    ),
    parameters=MATRIX,
    folds=INDICES,
    residual_quantiles=ListOf(RESIDUAL_QUANTILES, min_length=0),
)

SERIES_TABLE = ArrayOf("f", (3,), "finite", np.isfinite)
SERIES_FORECASTS = Record(
    SeriesForecasts,
    Constraint(
        "keys has one column per input, and the tables one more series than keys",
        lambda series: (
            series.keys.shape == (series.trends.shape[1] - 1, len(series.input_indices))
            and series.trends.shape == series.variances.shape
            and series.trends.shape[2] == len(series.horizons) > 1
            and series.amplitudes.shape == (*series.trends.shape[:2], 2 * len(series.frequencies))
        ),
    ),
    Constraint("variances are non-negative", lambda series: (series.variances >= 0).all()),
    input_indices=INDICES,
    keys=MATRIX,
    horizons=SORTED_VECTOR,
    trends=SERIES_TABLE,
    variances=SERIES_TABLE,
    frequencies=VECTOR,
    amplitudes=SERIES_TABLE,
)
TIME_AXIS = Record(
    TimeAxis,
    input_index=NONNEGATIVE_INTEGER,
    last_time=FINITE,
    step=POSITIVE,
)
FORECAST = Record(
    Forecast,
    time_axis=TIME_AXIS,
    functions=ListOf(FUNCTION),
    series_forecasts=ListOf(SERIES_FORECASTS),
    noise=Nullable(CALIBRATED_NOISE),
)

REGRESSION_MODEL = Record(
    RegressionModel,
    function=FUNCTION,
    link=LINK,
    ranges=FEATURE_RANGES,
    noise=Nullable(NOISE),
    trend=Nullable(TREND),
    oof_predictions=TrainingData(OOF_PREDICTIONS),
    forecast=Field(Nullable(FORECAST), has_default=True),
    background=Nullable(BACKGROUND),
)
CLASS_LINK = TaggedUnion(
    logistic=Record(Logistic, intercept=MATRIX, logit_scale=POSITIVE, calibrated=BOOLEAN),
    probit=Record(Probit, noises=ListOf(NOISE)),
)
CLASSIFICATION_MODEL = Record(
    ClassificationModel,
    Constraint(
        "two classes have one function, and more classes have one each",
        lambda model: (
            len(model.functions) == (1 if len(model.classes) == 2 else len(model.classes))
        ),
    ),
    functions=ListOf(FUNCTION),
    classes=LABELS,
    link=CLASS_LINK,
    ranges=FEATURE_RANGES,
    oof_predictions=TrainingData(NONNEGATIVE_MATRIX),
    forecast=Field(Nullable(FORECAST), has_default=True),
    monotonic_inputs=Field(TupleOf(NONNEGATIVE_INTEGER, min_length=0), has_default=True),
    background=Nullable(BACKGROUND),
)
MODEL = TaggedUnion(
    regression=REGRESSION_MODEL,
    classification=CLASSIFICATION_MODEL,
    multi_output=Record(MultiOutput, parts=ListOf(REGRESSION_MODEL, min_length=2)),
)

NETWORK_SUMMARY = Record(
    NetworkSummary,
    rank_precisions=ListOf(ListOf(VECTOR), min_length=0),
    feature_precisions=ListOf(ListOf(VECTOR), min_length=0),
    elbos=ListOf(ArrayOf("f", (1,), "real", np.isreal), min_length=0),
    sweeps=NONNEGATIVE_INTEGER,
    converged=BOOLEAN,
    collapsed=Field(BOOLEAN, has_default=True),
)
ENSEMBLE_SUMMARY = Record(
    EnsembleSummary,
    rank=NONNEGATIVE_INTEGER,
    basis_count=NONNEGATIVE_INTEGER,
    tempering=POSITIVE,
    sweeps=NONNEGATIVE_INTEGER,
    oof_indices=TrainingData(INDICES),
    outlier_indices=TrainingData(INDICES),
    member_weights=Field(DictOf(NONNEGATIVE), has_default=True),
    validation=Field(STRING, has_default=True),
)
TARGET_SUMMARY = TaggedUnion(network=NETWORK_SUMMARY, ensemble=ENSEMBLE_SUMMARY)
SUMMARY = TaggedUnion(
    **TARGET_SUMMARY.records,
    multi_output=Record(MultiOutput, parts=ListOf(TARGET_SUMMARY, min_length=2)),
)
