"""Model behaviour that only the files of versions 1 and 2 have. No fit creates these classes."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bttkm.data.schema import Schema
from bttkm.errors import InputError, Option
from bttkm.members.exact.model import ExactTensorTrain
from bttkm.members.exact.records import EXACT_TENSOR_TRAIN
from bttkm.members.records import MEMBER
from bttkm.model.background import average_sample
from bttkm.model.ensemble import Ensemble, Moments
from bttkm.model.multi_output import MultiOutput
from bttkm.model.noise import AuxiliaryModel, StudentNoise
from bttkm.model.records import AUXILIARY_MODEL, FUNCTION, NOISE, STUDENT_NOISE, WEIGHTED_SUM
from bttkm.serialization import NONNEGATIVE, Constraint, Nullable, Record
from bttkm.typing import Array


class TrimmedMean(Ensemble):
    """At each row, the mean of the members without the highest and the lowest."""

    is_linear = False

    def _combine_means(self, means: Array) -> Array:
        return np.sort(means, axis=0)[1:-1].mean(axis=0)


@dataclass(frozen=True, kw_only=True)
class ScaledStudentNoise(StudentNoise):
    """A Student-t whose variance was calibrated out of fold.

    That is ``constant + latent_variance_scale · Var[f] + between_member_scale · Var[members]``,
    times ``E[exp g]`` for the ``dispersion_model`` g.
    """

    latent_variance_scale: float
    between_member_scale: float
    dispersion_model: AuxiliaryModel | None

    def _compute_variance(self, inputs: Array, moments: Moments) -> Array:
        variance = self.constant + self.latent_variance_scale * moments.variance
        variance += self.between_member_scale * moments.between_member_variance
        if model := self.dispersion_model:
            points = model.make_points(inputs, moments.mean)
            log_mean, log_variance = model.function.predict_moments(points)
            variance *= np.exp(np.clip(log_mean + 0.5 * log_variance, *model.limits))
        return variance


class ExactOnTrainingRows(ExactTensorTrain):
    """An exact member whose ``inducing_points`` are the training rows."""


TRIMMED_MEAN = Record(
    TrimmedMean,
    *WEIGHTED_SUM.constraints,
    Constraint("len(members) >= 3", lambda function: len(function.members) >= 3),
    **WEIGHTED_SUM.fields,
)
SCALED_STUDENT_NOISE = Record(
    ScaledStudentNoise,
    constant=STUDENT_NOISE.fields["constant"],
    dof=STUDENT_NOISE.fields["dof"],
    latent_variance_scale=NONNEGATIVE,
    between_member_scale=NONNEGATIVE,
    dispersion_model=Nullable(AUXILIARY_MODEL),
)
EXACT_ON_TRAINING_ROWS = Record(
    ExactOnTrainingRows, *EXACT_TENSOR_TRAIN.constraints, **EXACT_TENSOR_TRAIN.fields
)


def register_records() -> None:
    """Add these classes to the current format, so that an upgraded model can be saved again."""
    FUNCTION.register_record("trimmed_mean", TRIMMED_MEAN)
    NOISE.register_record("scaled_student", SCALED_STUDENT_NOISE)
    MEMBER.register_record("exact_on_training_rows", EXACT_ON_TRAINING_ROWS)


def remove_training_rows(model: Any, schema: Schema) -> Any:
    """Return ``model`` with averaged rows in place of a version 2 background of training cells.

    Raise `InputError` if it has a member whose predictions need the training rows.
    """
    if isinstance(model, MultiOutput):
        return MultiOutput([remove_training_rows(part, schema) for part in model.parts])
    for function in model.functions:
        if any(isinstance(member, ExactOnTrainingRows) for member in function.members):
            raise InputError(
                "This model comes from a file of version 2, and its variance needs its training "
                "rows. Save it with ",
                Option("include_training_data", True),
                ", or fit it again.",
            )
    if model.background is None or model.background.marginals:
        return model
    background = average_sample(model.background, schema.column_types, model.functions)
    return replace(model, background=background)
