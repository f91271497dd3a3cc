"""Saving and loading a model in the current version of the format."""

import pickle
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sklearn
from saved_models import (
    ESTIMATOR_NAMES,
    MODEL_NAMES,
    collect_predictions,
    compute_cosine_basis,
    fit_estimator,
    get_model,
    load_model,
    make_houses,
)
from sklearn.exceptions import NotFittedError

import bttkm
from bttkm.storage.model_file import VERSION

SOURCE = "".join(file.read_text("utf-8") for file in Path(bttkm.__file__).parent.rglob("*.py"))
CLASS_NAMES = ["bttkm", *ESTIMATOR_NAMES, *re.findall(r"^class (\w+)", SOURCE, re.MULTILINE)]


@pytest.fixture(scope="module")
def model():
    return fit_estimator("BTTKMRegressor")


@pytest.fixture
def path(tmp_path, model):
    model.save(tmp_path / "model.npz")
    return tmp_path / "model.npz"


def edit_header(path, old, new):
    with np.load(path) as archive:
        arrays = dict(archive)
    header = arrays["bttkm_model"].tobytes()
    assert old.encode() in header
    arrays["bttkm_model"] = np.frombuffer(header.replace(old.encode(), new.encode()), np.uint8)
    np.savez(path, **arrays)


@pytest.mark.parametrize("name", MODEL_NAMES)
def test_loaded_model_predicts_identically(tmp_path, name):
    model = get_model(name)
    expected = collect_predictions(model)  # fills the caches before saving
    model.save(tmp_path / name)
    loaded = load_model(tmp_path / name)
    assert type(loaded) is type(model)
    assert loaded.get_params() == model.get_params()
    assert set(vars(loaded)) >= {name for name in vars(model) if not name.startswith("_")}
    np.testing.assert_array_equal(collect_predictions(loaded), expected)
    np.testing.assert_array_equal(collect_predictions(pickle.loads(pickle.dumps(loaded))), expected)
    with np.load(tmp_path / name, allow_pickle=False) as archive:
        assert all(array.ndim == 1 for array in archive.values())
        header = archive["bttkm_model"].tobytes().decode()
    assert not re.search("|".join(CLASS_NAMES), header)


def test_subclass_is_saved_as_its_parent(path):
    class Tagged(bttkm.BTNRegressor):
        def __init__(self, tag="mine", R_max=2):
            super().__init__(R_max=R_max, max_iter=2)
            self.tag = tag

    model = Tagged().fit(*make_houses(40, 0))
    model.notes = object()
    model.save(path)
    loaded = bttkm.load(path)
    assert type(loaded) is bttkm.BTNRegressor
    assert loaded.R_max == loaded.max_iter == 2
    np.testing.assert_array_equal(collect_predictions(loaded), collect_predictions(model))


def test_model_with_a_request_for_metadata_is_saved(path):
    with sklearn.config_context(enable_metadata_routing=True):
        model = fit_estimator("BTTKMRegressor").set_fit_request(sample_weight=True)
        model.save(path)
    np.testing.assert_array_equal(collect_predictions(bttkm.load(path)), collect_predictions(model))


@pytest.mark.parametrize("name", ["TKRRRegressor", "BayesianALS"])
def test_file_opens_in_fresh_process_without_experiments(tmp_path, name):
    get_model(name).save(tmp_path / "model.npz")
    code = (
        "import sys, bttkm; print(type(bttkm.load(sys.argv[1])).__name__,"
        " 'bttkm.experiments' in sys.modules)"
    )
    output = subprocess.check_output([sys.executable, "-c", code, tmp_path / "model.npz"])
    assert output.decode().split() == [name, "False"]


def test_basis_that_is_finite_only_near_the_training_values_loads(path):
    def compute_exponential_basis(x, M):
        return np.exp(x)[:, None]

    X = np.linspace(0, 1e-4, 20)[:, None]
    model = bttkm.BTTKMRegressor(basis=compute_exponential_basis).fit(X, X[:, 0])
    model.save(path)
    np.testing.assert_array_equal(
        collect_predictions(bttkm.load(path, basis=compute_exponential_basis), X),
        collect_predictions(model, X),
    )


def test_restores_parameters_that_are_objects(tmp_path):
    model = fit_estimator(
        "BTNRegressor",
        basis="power",
        random_state=np.random.RandomState(3),
        categorical_features=pd.Index(["town"]),
    )
    model.save(tmp_path / "model.npz")
    loaded = bttkm.load(tmp_path / "model.npz")
    np.testing.assert_array_equal(
        collect_predictions(loaded.fit(*make_houses(30, 2))),
        collect_predictions(model.fit(*make_houses(30, 2))),
    )


def test_custom_basis_is_required_and_verified(tmp_path, path):
    with pytest.raises(bttkm.InputError, match="built-in basis"):
        bttkm.load(path, basis=compute_cosine_basis)
    model = fit_estimator("BTTKMRegressor", basis=compute_cosine_basis)
    model.save(path)
    np.testing.assert_array_equal(
        collect_predictions(bttkm.load(path, basis=compute_cosine_basis)),
        collect_predictions(model),
    )
    with pytest.raises(bttkm.InputError, match=r"compute_cosine_basis.*load\(path, basis="):
        bttkm.load(path)
    with pytest.raises(bttkm.InputError, match="other features than compute_cosine_basis"):
        bttkm.load(path, basis=lambda x, M: compute_cosine_basis(2 * x, M))


def test_rejects_truncated_or_corrupt_file(path):
    original = path.read_bytes()
    middle = len(original) // 2
    flipped = original[:middle] + bytes([original[middle] ^ 1]) + original[middle + 1 :]
    for content in (original[:60], original[:middle], original[:-10], flipped):
        path.write_bytes(content)
        with pytest.raises(bttkm.InputError, match="truncated or damaged"):
            bttkm.load(path)


def test_rejects_foreign_file(path, model):
    np.savez(path, weights=np.ones(3))
    for content in (path.read_bytes(), pickle.dumps(model), b"a,b\n1,2\n"):
        path.write_bytes(content)
        with pytest.raises(bttkm.InputError, match="not a bttkm model file"):
            bttkm.load(path)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (f'"version":{VERSION}', f'"version":{VERSION + 1}', "newer .* Upgrade bttkm"),
        ('"type":"cosines"', '"type":"Path"', "function_set.type: got 'Path'"),
        ('"weighted_sum"', '"trimmed_mean"', "model.function: violates the constraint"),
        ('"n_jobs":1', '"n_jobs":0', "n_jobs must be"),
        ('"input_index":1', '"input_index":0', "input 0 does not match its column type"),
        ('"size":4', '"size":1000000000', "size: got 1000000000"),
        ('"offset":', '"shift":', "members.0: unknown key 'shift'"),
        ('"max_iter":', '"predict":', "Invalid parameter 'predict'"),
    ],
)
def test_rejects_invalid_header(path, old, new, message):
    edit_header(path, old, new)
    with pytest.raises(bttkm.InputError, match=message):
        bttkm.load(path)


def test_failed_save_leaves_the_earlier_file(path, model, monkeypatch):
    def raise_interrupt(file, array, **options):
        file.write(b"half")
        raise KeyboardInterrupt

    before = path.read_bytes()
    with pytest.raises(NotFittedError):
        bttkm.BTTKMRegressor().save(path)
    monkeypatch.setattr(np, "save", raise_interrupt)
    with pytest.raises(KeyboardInterrupt):
        model.save(path)
    assert list(path.parent.iterdir()) == [path]
    assert path.read_bytes() == before
