"""Fitting the selected candidates to every row, and assembling each output's function."""

from typing import NamedTuple

import numpy as np

from bttkm.ensemble.selection import MAX_MODEL_BYTES, ForwardSelection
from bttkm.members.base import Member
from bttkm.model.ensemble import Ensemble


class _WeightedMember(NamedTuple):
    member: Member
    weight: float


def assemble_functions(selection: ForwardSelection) -> list[Ensemble]:
    """Return the function of each output. Its first member is the leading candidate's."""
    task = selection.task
    byte_count = sum(candidate.learner.byte_count for candidate in selection.accepted)
    max_fit_count = 1 if task.is_subsampled else max(1, int(MAX_MODEL_BYTES / (byte_count + 1)))
    outputs = range(task.family.output_count)
    members: list[list[_WeightedMember]] = [[] for _ in outputs]
    baseline_weights = np.zeros(len(outputs))
    component_weights = selection.get_component_weights()
    order = np.argsort([-weights.sum() for weights in component_weights], kind="stable")
    for index in order:
        learner = selection.accepted[index].learner
        weight = float(component_weights[index].sum())
        baseline_weights += component_weights[index] @ learner.baseline_fractions
        if learner is selection.baseline:
            baseline_weights += weight
        elif weight:
            fits = learner.fit_members(component_weights[index] / weight, max_fit_count)
            # Weighting by precision discounts a fit that is stuck in a poor optimum.
            fits.sort(key=lambda fit: fit.mean_variance)
            precisions = np.array([1.0 / (fit.mean_variance + 1e-30) for fit in fits])
            for fit, fit_weight in zip(fits, weight * precisions / precisions.sum(), strict=True):
                for output in outputs:
                    if output in fit.members:
                        members[output].append(_WeightedMember(fit.members[output], fit_weight))
                    else:
                        baseline_weights[output] += fit_weight

    (baseline_fit,) = selection.baseline.fit_members(np.ones(1), 1)
    is_baseline_leading = selection.accepted[order[0]].learner is selection.baseline
    functions = []
    for output in outputs:
        weighted = members[output]
        if baseline_weights[output] or not weighted:
            # A weight that is only tiny, and not 0, keeps the variance of a constant model.
            baseline = _WeightedMember(
                baseline_fit.members[output], baseline_weights[output] or 1e-9
            )
            weighted.insert(0 if is_baseline_leading else len(weighted), baseline)
        output_members = [member for member, _ in weighted]
        if len(outputs) > 1:
            output_members = [member.compress_covariance() for member in output_members]
        weights = np.array([weight for _, weight in weighted])
        # Each member includes the family's intercept.
        intercept = float(task.family.intercept[output, 0] * (1.0 - weights.sum()))
        functions.append(Ensemble(output_members, weights, intercept))
    return functions
