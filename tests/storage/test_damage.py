"""A file with one corrupt value is rejected at load, or else works in every method."""

import json
import re
import traceback
from contextlib import suppress
from copy import deepcopy

import numpy as np
import pandas as pd
import pytest
from saved_models import MODEL_DIRECTORY, get_model, make_estimator, make_houses

import bttkm
from bttkm.inference.gaussian import NumericalError
from bttkm.storage.model_file import save

TRIAL_COUNT = 25  # for each file; raise it after a change to the format
VALUES = [None, True, -1, 0, 1, 2, 10**9, 10**30, -1.0, 0.0, 1e-300, 1e100, np.nan, "x", [], {}]
ENTRIES = {"f": [np.nan, np.inf, -1.0, 0.0, 1e-30, 1e30, -1e30], "i": [-1, 0, 5, 100], "b": [0, 1]}
TAGS = ["cp", "train", "auto", "ridge", "als", "category", "count"]
X, PRICE = make_houses(150, 0)
X["town"] = X["town"].where(X.index % 3 > 0, [f"village {i % 110}" for i in X.index])
NEW_ROWS = pd.concat([X[:4], X[:2].assign(area=[-1e4, 1e6], town=["new", None])], ignore_index=True)
NEW_ROWS.loc[5, "sold"] = pd.NaT
# It has an interaction, so that an ensemble has tensor trains.
TARGET = ((X["area"] > 120) ^ (X["town"] == "Delft")) + PRICE / 1e6
ENSEMBLE_TARGETS = {
    "real": TARGET - 1,
    "counts": np.random.default_rng(0).poisson(3 * TARGET),
    "classes": np.digitize(TARGET, [0.4, 1]),
}
FILE_NAMES = [
    *ENSEMBLE_TARGETS,
    "BTTKMRegressor",
    "thesis",
    "BTNClassifier",
    "gaussian_likelihood",
    "TKRRRegressor",
    "BayesianALS",
    "exact",
    "single_values",
    "version_1/many_members.npz",
    "version_1/AutoBTTKMClassifier.npz",
    "version_1/gaussian_likelihood.npz",
    "version_1/two_tensors.npz",
    "version_2/many_members.npz",
    "version_2/exact.npz",
]


def prepare_file(name, directory):
    """Return the path of the released file ``name``, or save the model ``name`` and return that."""
    if name.endswith(".npz"):
        return MODEL_DIRECTORY / name
    if name in ENSEMBLE_TARGETS:
        class_name = "AutoBTTKMClassifier" if name == "classes" else "AutoBTTKMRegressor"
        model = make_estimator(class_name, M_max=4, max_iter=5).fit(X, ENSEMBLE_TARGETS[name])
    else:
        model = get_model(name)
    save(model, directory / "original.npz", include_training_data=name != "real")
    return directory / "original.npz"


def iter_values(node, path=()):
    """Yield, for each value in a header, its path without list indices, its container and key."""
    for key, child in node.items() if isinstance(node, dict) else enumerate(node):
        child_path = (*path, key if isinstance(key, str) else "")
        yield child_path, node, key
        if isinstance(child, dict | list):
            yield from iter_values(child, child_path)


def corrupt_value(header, arrays, rng):
    """Change one value and describe the change. Each key path is equally likely."""

    def choose_option(options):
        return options[rng.integers(len(options))]

    locations = list(iter_values(header))
    path = choose_option(sorted({location[0] for location in locations}))
    _, node, key = choose_option([location for location in locations if location[0] == path])
    old = node[key]
    draw = rng.random()
    if draw < 0.8 and isinstance(old, list) and len(old) > 2 and str(old[0]) in arrays:
        member, start, shape = old[:3]
        if arrays[member].dtype.kind in ENTRIES and np.prod(shape):
            arrays[member] = arrays[member].copy()
            entries = arrays[member][start : start + int(np.prod(shape))]
            entry = choose_option(ENTRIES[entries.dtype.kind])
            entries[choose_option([slice(None), rng.integers(len(entries))])] = entry
            return f"an entry of {path} is {entry}"
    if draw < 0.6 and isinstance(old, list) and old:
        node[key] = choose_option([old[1:], old[:-1], old + old[:1], old[::-1]])
    elif draw < 0.6 and type(old) in (int, float):
        node[key] = choose_option([old - 1, old + 1, 2 * old, -old])
    elif draw < 0.6 and isinstance(old, bool):
        node[key] = not old
    elif draw < 0.6 and isinstance(old, str):
        others = [parent[name] for other, parent, name in locations if other[-1] == path[-1]]
        node[key] = choose_option([*deepcopy(others), *TAGS])
    elif draw > 0.95:
        del node[key]
        return f"{path} is deleted"
    else:
        node[key] = choose_option(VALUES)
    return f"{path} is {node[key]!r:.60}, and was {old!r:.60}"


def iter_results(model):
    """Read every fitted attribute of ``model``, and yield the numeric result of every method."""
    for name in dir(type(model)):
        if name.endswith("_") and not name.startswith("_") and name != "feature_names_in_":
            try:
                getattr(model, name)
            except AttributeError as error:
                if not re.search("include_training_data|gibbs", str(error)):
                    raise
    repr(model)
    if isinstance(model, bttkm.BayesianALS):
        yield from (*model.predict(return_std=True), *model.covariance_train())
        with suppress(NumericalError):  # a fit also raises it for an extreme noise variance
            yield model.partial_fit(np.ones(model.shape_)).predict()
        return
    names = model.schema_.names
    column_by_type = dict(zip(["number", "category", "date"], NEW_ROWS, strict=True))
    columns = [column_by_type[column_type] for column_type in model.input_kinds_]
    rows = NEW_ROWS[columns].set_axis(names, axis=1)
    predictions = model.predict(rows)
    yield model.feature_importances_
    for input_index in range(len(names)):
        yield model.effect_curve(input_index)[["effect", "lower", "upper"]].to_numpy()
    if model.model_.background:  # version 1 has none
        yield model.effect_surface(0, 1, rows.iloc[:2, 0], rows.iloc[:2, 1])["effect"]
        yield model.explain(rows[:2], rows[2:4]).values
        yield model.sensitivity()["total"]
    if hasattr(model, "sample_functions"):
        yield model.sample_functions(rows, 3, random_state=0)
    if hasattr(model, "predict_proba"):
        yield model.predict_proba(rows)
    if hasattr(model, "predict_dist"):
        distribution = model.predict_dist(rows)
        yield from (predictions, *model.predict(rows, return_std=True))
        yield from distribution.interval(0.9)
        yield distribution.cdf(predictions)
        yield distribution.rvs(random_state=0)
    if hasattr(model, "oof_dist_"):
        yield model.oof_dist_.ppf(0.3) + model.oof_dist_.std() + model.oof_rows_
    if hasattr(model, "oof_proba_"):
        yield model.oof_proba_.reshape(len(model.oof_rows_), len(model.classes_))


def assert_usable(model):
    for index, result in enumerate(iter_results(model)):
        assert not np.isnan(result).any(), f"result {index} has NaN"


@pytest.mark.parametrize("name", FILE_NAMES)
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_corrupt_file_is_rejected_or_usable(tmp_path, name):
    original_path = prepare_file(name, tmp_path)
    assert_usable(bttkm.load(original_path))
    with np.load(original_path) as archive:
        original_arrays = dict(archive)
    header_text = original_arrays.pop("bttkm_model").tobytes()
    path = tmp_path / "model.npz"
    rng = np.random.default_rng(list(name.encode()))
    failures = []
    rejected_count = 0
    for _ in range(TRIAL_COUNT):
        header = json.loads(header_text)
        arrays = dict(original_arrays)
        change = corrupt_value(header, arrays, rng)
        np.savez(path, bttkm_model=np.frombuffer(json.dumps(header).encode(), np.uint8), **arrays)
        try:
            model = bttkm.load(path)
        except bttkm.InputError:
            rejected_count += 1
            continue
        try:
            assert_usable(model)
        except Exception as error:
            function_name = traceback.extract_tb(error.__traceback__)[-1].name
            failures.append(f"{change}: {error!r:.80} in {function_name}")
    assert not failures, "\n".join(failures)
    assert rejected_count > 0.4 * TRIAL_COUNT
