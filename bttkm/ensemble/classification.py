"""The fit of `AutoBTTKMClassifier`."""

from dataclasses import replace

import numpy as np

from bttkm.data.dataset import Dataset
from bttkm.ensemble.fit import fit_ensemble
from bttkm.ensemble.forecasting import fit_forecast
from bttkm.ensemble.options import EnsembleOptions
from bttkm.ensemble.periods import add_time_periods
from bttkm.errors import InputError, Option
from bttkm.families.categorical import CategoricalFamily
from bttkm.model.classification import ClassificationModel, Logistic, compute_class_probabilities
from bttkm.model.ranges import FeatureRanges
from bttkm.model.summary import EnsembleSummary
from bttkm.resources import limit_blas_threads


@limit_blas_threads()
def fit_classification(
    dataset: Dataset, options: EnsembleOptions, rng: np.random.RandomState
) -> tuple[ClassificationModel, EnsembleSummary]:
    """Select and fit an ensemble of logits. The summary's row indices refer to ``dataset``."""
    family = CategoricalFamily.fit(dataset)
    if dataset.roles.monotonic_signs and family.output_count > 1:
        raise InputError(
            Option("monotonic_cst"),
            f" needs two classes, but the target has {len(family.classes)}.",
        )
    labels = np.searchsorted(family.classes, dataset.targets)
    dataset = add_time_periods(dataset, labels)
    fit = fit_ensemble(dataset, [family], options, rng, labels=labels)
    forecast = fit_forecast(dataset, family, None, options, rng)
    model = ClassificationModel(
        functions=fit.functions,
        classes=family.classes,
        link=Logistic(family.intercept, calibrated=True),
        ranges=FeatureRanges.fit(dataset),
        oof_predictions=compute_class_probabilities(fit.out_of_fold.mean, len(family.classes)),
        forecast=forecast,
        monotonic_inputs=tuple(index for index, _ in dataset.roles.monotonic_signs),
    )
    validation = "time" if forecast else fit.summary.validation
    return model, replace(
        fit.summary, oof_indices=fit.out_of_fold.row_indices, validation=validation
    )
