"""Selecting an ensemble by cross-validation, and fitting its members to every row."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from bttkm.data.dataset import Dataset
from bttkm.ensemble.assembly import assemble_functions
from bttkm.ensemble.options import EnsembleOptions, ParallelRunner
from bttkm.ensemble.periods import extract_seasonal_variables
from bttkm.ensemble.selection import ForwardSelection
from bttkm.ensemble.serial_correlation import is_time_series
from bttkm.ensemble.splits import make_block_folds, make_forward_folds, make_random_folds
from bttkm.families.base import Family
from bttkm.features.points import Points
from bttkm.features.variables import Variable
from bttkm.members.additive.learner import AdditiveLearner
from bttkm.members.additive.random_effects import select_random_effect_variables
from bttkm.members.registry import MEMBER_TYPES
from bttkm.members.task import Fold, Task
from bttkm.model.ensemble import Ensemble
from bttkm.model.summary import EnsembleSummary
from bttkm.resources import handle_worker_failures
from bttkm.tuning import LARGE_IMPROVEMENT
from bttkm.typing import Array

MAX_SELECTION_ROWS = 100_000  # the members of a larger table are selected on a sample
MAX_FORECAST_SELECTION_ROWS = 25_000  # lower, since forward-chained folds hold out most rows
BLOCK_ROW_COUNT = 4096
MAX_DISTINCT_VALUES = 20_000  # of each input of such a table: a few for each of the finest bins

# From a family, row indices of the dataset and f at those rows, to an error that is comparable
# between families.
type ErrorFunction = Callable[[Family, np.ndarray, Array], float]


class OutOfFold(NamedTuple):
    """Predictions at the dataset's rows ``row_indices``, by members that did not see them.

    ``folds`` are masks over those rows. ``mean`` (outputs, rows) is the stack's f, and
    ``variance`` is Var[f] of the candidate with the largest weight.
    """

    row_indices: np.ndarray
    folds: list[Fold]
    mean: Array
    variance: Array


class EnsembleFit(NamedTuple):
    """The selected family and each output's function, selected on the rows ``sample_indices``."""

    family: Family
    functions: list[Ensemble]
    sample_indices: np.ndarray
    out_of_fold: OutOfFold
    summary: EnsembleSummary


def fit_ensemble(
    dataset: Dataset,
    families: Sequence[Family],
    options: EnsembleOptions,
    rng: np.random.RandomState,
    labels: np.ndarray | None = None,
    compute_error: ErrorFunction = lambda family, rows, latent: 0.0,
) -> EnsembleFit:
    """Select one of ``families`` by ``compute_error``, then its members, and fit those.

    Random folds are stratified by the integer ``labels``, if there are any.
    """
    max_row_count = MAX_FORECAST_SELECTION_ROWS if options.is_forecast else MAX_SELECTION_ROWS
    sample = np.sort(rng.permutation(len(dataset))[:max_row_count])
    seed = rng.randint(2**31 - 1)
    groups = None if dataset.groups is None else dataset.groups[sample]
    if options.is_forecast:
        validation = "time"
        folds = make_forward_folds(
            dataset.inputs[sample, dataset.roles.time_index], options.fold_count
        )
    else:
        validation = "random" if groups is None else "groups"
        strata = None if labels is None else labels[sample]
        folds = make_random_folds(len(sample), strata, groups, options.fold_count, seed)
    progress_bar = tqdm(desc="Fitting", unit=" fits", leave=False, disable=not options.verbose)
    runner = ParallelRunner(options.n_jobs, len(sample), progress_bar)
    tasks = _build_tasks(dataset, sample, folds, families, options, seed, runner)
    baselines = _fit_baselines(tasks)
    has_unknown_order = validation == "random" and dataset.roles.time_index is None
    if has_unknown_order and is_time_series(tasks[0].dataset, baselines[0].compute_residuals()):
        validation = "time"
        folds = make_block_folds(len(sample), options.fold_count)
        baselines = [AdditiveLearner(replace(baseline.task, folds=folds)) for baseline in baselines]
    scored = baselines[0].task.validation_mask
    with progress_bar, handle_worker_failures():
        selection = _select_family(
            [ForwardSelection(baseline, options) for baseline in baselines],
            lambda state: compute_error(state.task.family, sample[scored], state.oof_latent),
        )
        while selection.evaluate_next():
            pass
        if selection.task.is_subsampled:
            selection.drop_redundant_candidates()
        selection.drop_light_candidates()
        functions = assemble_functions(selection)
    candidate_weights = [weights.sum() for weights in selection.get_component_weights()]
    leader = selection.accepted[int(np.argmax(candidate_weights))]
    out_of_fold = OutOfFold(
        row_indices=sample[scored],
        folds=[Fold(fold.number, fold.excluded[scored], fold.validation[scored]) for fold in folds],
        mean=selection.oof_latent,
        variance=leader.variance[:, scored],
    )
    summary = EnsembleSummary(
        *leader.learner.settings,
        member_weights=_sum_weights_by_type(selection, options),
        validation=validation,
    )
    return EnsembleFit(selection.task.family, functions, sample, out_of_fold, summary)


def predict_latent(functions: list[Ensemble], inputs: Array) -> Array:
    """Return f (outputs, rows) at any number of rows, computed in blocks."""
    blocks = map(Points, np.array_split(inputs, 1 + len(inputs) // BLOCK_ROW_COUNT))
    return np.hstack([[function.predict_mean(block) for function in functions] for block in blocks])


def _build_tasks(
    dataset: Dataset,
    sample: np.ndarray,
    folds: list[Fold],
    families: Sequence[Family],
    options: EnsembleOptions,
    seed: int,
    runner: ParallelRunner,
) -> list[Task]:
    """Return the task of each of ``families``, whose candidates are compared on ``sample``."""
    is_subsampled = len(sample) < len(dataset)
    full_variables = extract_seasonal_variables(dataset, options.is_forecast)
    if is_subsampled:
        full_variables = [variable.merge_values(MAX_DISTINCT_VALUES) for variable in full_variables]
    restricted_inputs = [index for index, _ in dataset.roles.monotonic_signs]
    hidden_inputs = [*restricted_inputs, dataset.roles.exposure_index]
    if options.is_forecast:
        hidden_inputs.append(dataset.roles.time_index)
    variables = []
    restricted_variables = []
    for full_variable in full_variables:
        variable = full_variable._replace(codes=full_variable.codes[sample])
        index = variable.input_index
        is_time_cycle = variable.cycle and index == dataset.roles.time_index
        if is_time_cycle or index not in hidden_inputs:
            variables.append(variable)
        elif not variable.cycle:
            variables.append(_make_missing(variable))
            if index in restricted_inputs:
                restricted_variables.append(variable)
    tasks = []
    for family in families:
        encoded = family.encode_dataset(dataset)
        task = Task(
            family=family,
            full_dataset=encoded,
            dataset=encoded.select_rows(sample) if is_subsampled else encoded,
            folds=folds,
            variables=variables,
            restricted_variables=restricted_variables,
            full_variables={(v.input_index, v.cycle): v for v in full_variables},
            limits=options.limits,
            seed=seed,
            run_jobs=runner,
            worker_count=runner.local_worker_count,
        )
        tasks.append(task)
    return tasks


def _make_missing(variable: Variable) -> Variable:
    """Return ``variable`` with every value missing, so that no member builds a term from it."""
    return variable._replace(
        values=variable.values[:0],
        counts=variable.counts[:0],
        codes=np.zeros_like(variable.codes),
        missing_weight=variable.missing_weight + variable.counts.sum(),
    )


def _fit_baselines(tasks: list[Task]) -> list[AdditiveLearner]:
    """Return each task's additive model. The first one's residuals select the random effects."""
    first_task = tasks[0]
    first_baseline = AdditiveLearner(first_task)
    residuals = first_baseline.compute_residuals()
    if added := select_random_effect_variables(first_task.variables, residuals):
        variables = sorted(first_task.variables + added, key=lambda variable: variable.input_index)
        return [AdditiveLearner(replace(task, variables=variables)) for task in tasks]
    return [first_baseline, *map(AdditiveLearner, tasks[1:])]


def _select_family(
    selections: list[ForwardSelection], compute_error: Callable[[ForwardSelection], float]
) -> ForwardSelection:
    """Return the selection with the lowest error, advanced past the candidates that decide that.

    The first candidate, normally the additive model, decides. If the next ones remove much of its
    loss, it was too poor a judge, and every family gets those candidates too.
    """
    for selection in selections:
        selection.evaluate_next()
    best = min(selections, key=compute_error)
    initial_loss = best.stack.loss
    while best.evaluate_next(only_compared=True):
        pass
    if best.stack.loss > (1.0 - LARGE_IMPROVEMENT) * initial_loss:
        return best
    for selection in selections:
        while selection.evaluate_next(only_compared=True):
            pass
    return min(selections, key=compute_error)


def _sum_weights_by_type(selection: ForwardSelection, options: EnsembleOptions) -> dict[str, float]:
    """Return each permitted member type's fraction of the stack's total weight.

    A component that includes the additive model counts for both types.
    """
    totals = dict.fromkeys(options.member_types or MEMBER_TYPES, 0.0)
    weighted = zip(selection.accepted, selection.get_component_weights(), strict=True)
    for candidate, weights in weighted:
        totals[candidate.member_type] += float(weights.sum()) + 1e-300
        if baseline_weight := float(weights @ candidate.learner.baseline_fractions):
            totals["additive"] += baseline_weight
    return {name: weight / sum(totals.values()) for name, weight in totals.items()}
