"""The files of every released version open with all their content, and can be saved again."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from saved_models import MODEL_DIRECTORY, collect_predictions, load_model, make_houses

from bttkm import InputError
from bttkm.storage.model_file import VERSION, save

RELEASED_FILES = sorted(
    str(path.relative_to(MODEL_DIRECTORY)) for path in MODEL_DIRECTORY.glob("*/*.npz")
)


def test_each_released_version_has_its_files():
    assert len(RELEASED_FILES) >= 16 + 18 + 26
    assert {Path(name).parts[0] for name in RELEASED_FILES} == {
        f"version_{version}" for version in range(1, VERSION + 1)
    }


@pytest.mark.parametrize("name", RELEASED_FILES)
def test_released_file_predicts_as_recorded_and_survives_saving(tmp_path, name):
    path = MODEL_DIRECTORY / name
    rows = pd.read_csv(path.with_name("rows.csv"), parse_dates=["sold"])
    expected = json.loads(path.with_name("answers.json").read_text())[path.stem]
    model = load_model(path)
    predictions = collect_predictions(model, rows)
    assert_allclose(predictions, expected, rtol=1e-7)
    save(model, tmp_path / path.name, include_training_data=True)
    assert_array_equal(collect_predictions(load_model(tmp_path / path.name), rows), predictions)


@pytest.mark.parametrize("version", [1, 2, 3])
def test_out_of_fold_predictions_stay_usable(version):
    directory = MODEL_DIRECTORY / f"version_{version}"
    regressor = load_model(directory / "many_members.npz")
    assert regressor.oof_dist_.std().shape == regressor.oof_rows_.shape
    assert len(regressor.oof_rows_) >= 60
    classifier = load_model(directory / "AutoBTTKMClassifier.npz")
    assert_allclose(classifier.oof_proba_.sum(axis=1), np.ones(len(classifier.oof_rows_)))


def test_version_2_files_keep_design_points_and_random_effects():
    exact_model = load_model(MODEL_DIRECTORY / "version_2/exact.npz")
    assert len(exact_model.model_.function.members[0].inducing_points) == 60
    assert len(exact_model.model_.background.design.targets) == 60
    assert len(exact_model.suggest(2, "max", random_state=0)) == 2
    random_effect_model = load_model(MODEL_DIRECTORY / "version_2/single_values.npz")
    assert len(random_effect_model.model_.function.get_random_effect_values(0)) == 40


@pytest.mark.parametrize("name", [name for name in RELEASED_FILES if "exact" not in name])
def test_saving_with_defaults_keeps_predictions_and_drops_training_cells(tmp_path, name):
    path = MODEL_DIRECTORY / name
    model = load_model(path)
    model.save(tmp_path / path.name)
    loaded = load_model(tmp_path / path.name)
    assert_array_equal(collect_predictions(loaded), collect_predictions(model))
    if background := getattr(loaded.model_, "background", None):
        assert background.marginals
        assert background.training_sample is None
        assert background.targets is None


def test_version_2_exact_member_needs_include_training_data(tmp_path):
    with pytest.raises(InputError, match="include_training_data=True"):
        load_model(MODEL_DIRECTORY / "version_2/exact.npz").save(tmp_path / "model.npz")
    assert not list(tmp_path.iterdir())


def test_version_1_command_line_model_parses_cells_in_its_training_notation():
    model = load_model(MODEL_DIRECTORY / "version_1" / "command_line.npz")
    rows = make_houses(8, 1)[0].dropna()
    text_rows = rows.assign(
        area=rows["area"].map("{} m2".format), sold=rows["sold"].dt.strftime("%d/%m/%Y")
    )
    assert_array_equal(collect_predictions(model, text_rows), collect_predictions(model, rows))
