"""Several models on several datasets, each pair with the settings that ``uci`` gives it."""

import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import product

import pandas as pd

from bttkm.data.benchmarks import DatasetUnavailable, LabeledTable
from bttkm.errors import InputError

from .composition import list_group_options
from .config import Results, allow_any_value, require_value
from .datasets import load_dataset
from .models import has_parameter, make_estimator
from .splits import (
    COLUMNS,
    Entry,
    PairSettings,
    SplitSettings,
    compose_pair_settings,
    score_entries,
)


@dataclass
class GridSettings(SplitSettings):
    """The datasets and models of a grid. ``only`` restricts a model to the datasets listed."""

    datasets: list[str] = require_value(bool, "names of datasets", may_be_empty=True)
    models: list[str] = require_value(bool, "names of models")
    only: dict[str, list[str] | None] = allow_any_value()


def make_entry(pair: PairSettings, named_table: tuple[str, LabeledTable] | None = None) -> Entry:
    """Load the table and build the estimator of ``pair``. ``named_table`` replaces its dataset."""
    name, table = named_table or load_dataset(pair.dataset, pair.model.get("one_hot", True))
    return Entry(
        dataset=name,
        model=str(pair.model["name"]),
        table=table,
        estimator=make_estimator(pair.model, pair.get_hyperparameters(), table.task),
        is_benchmark="benchmark" in pair.dataset,
    )


def report_unused_keys(settings: SplitSettings, entries: Sequence[Entry]) -> None:
    """Print the hyperparameters in ``settings`` that no estimator of ``entries`` takes."""
    unused_keys = [
        key
        for key in settings.get_hyperparameters()
        if not any(has_parameter(entry.estimator, key) for entry in entries)
    ]
    if unused_keys:
        models = ",".join(dict.fromkeys(entry.model for entry in entries))
        print(f"model={models} has no use for {', '.join(unused_keys)}", file=sys.stderr)


def score_grid(settings: GridSettings, user_tables: dict[str, LabeledTable]) -> Results:
    """Score every model on every dataset and on ``user_tables``, with a row for each split.

    An unavailable dataset gets one ``failure`` row for each model instead.
    """
    _check_grid_names(settings, list(user_tables))
    entries = []
    failure_rows = []
    hyperparameter_rows = []
    datasets = dict.fromkeys([*settings.datasets, *user_tables])
    for dataset, model in product(datasets, dict.fromkeys(settings.models)):
        if dataset not in (settings.only.get(model) or datasets):
            continue
        named_table = (dataset, user_tables[dataset]) if dataset in user_tables else None
        pair = compose_pair_settings("file" if named_table else dataset, model)
        pair = replace(pair, **settings.get_hyperparameters())
        names = {"dataset": dataset, "model": model}
        hyperparameter_rows.append(names | pair.get_hyperparameters())
        try:
            entries.append(make_entry(pair, named_table))
        except DatasetUnavailable as error:
            print(f"Continuing without {model} on {dataset}: no data.", file=sys.stderr)
            failure_rows.append(names | {"failure": str(error)})
    if not hyperparameter_rows:
        raise InputError("datasets: none is left for these models; see also the key `only`")
    report_unused_keys(settings, entries)
    results = score_entries(entries, settings)
    table = pd.DataFrame(results.table.to_dict("records") + failure_rows, columns=COLUMNS)
    return Results(table, results.files | {"settings.csv": pd.DataFrame(hyperparameter_rows)})


def _check_grid_names(settings: GridSettings, user_table_names: list[str]) -> None:
    """Raise an InputError if ``datasets``, ``models`` or ``only`` has an unknown name."""
    known_datasets = list_group_options("dataset")
    known_models = list_group_options("model")
    _check_names("datasets", settings.datasets, known_datasets)
    _check_names("models", settings.models, known_models)
    _check_names("the keys of only", settings.only, known_models)
    for model, datasets in settings.only.items():
        _check_names(f"only.{model}", datasets or [], known_datasets + user_table_names)


def _check_names(key: str, names: Iterable[str], known_names: list[str]) -> None:
    for name in names:
        if name not in known_names:
            raise InputError(f"{key} must be one of {', '.join(known_names)}, not {name}")
