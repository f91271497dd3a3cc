import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from bttkm.experiments.run import main
from bttkm.experiments.studies.completion import hide_entries

TOY_OVERRIDES = [
    "shape=[8,8,8]",
    "rank=2",
    "image_size=16",
    "baseline_ranks=[2,4]",
    "baseline_max_iter=10",
]
TENSOR = np.einsum("i,j,k->ijk", *np.random.default_rng(0).random((3, 7)))


def run_study(output_directory, *overrides):
    arguments = ["experiment=completion", "n_jobs=1", f"hydra.run.dir={output_directory}"]
    main([*arguments, *TOY_OVERRIDES, *overrides])
    return pd.read_csv(output_directory / "results.csv")


def test_default_mask_is_that_of_the_published_benchmark():
    is_kept = np.round(np.random.RandomState(1000).rand(*TENSOR.shape) + 0.1) > 0
    assert_array_equal(~np.isnan(hide_entries(TENSOR, 0.4, 1000)), is_kept)


def test_run_scores_every_method_and_is_redrawn(tmp_path):
    pytest.importorskip("tensorly")
    results = run_study(tmp_path).set_index(["dataset", "model"])
    assert len(results) == 6 and results["rmse"].notna().all()
    assert results.loc[("Random train", "bayesian_als"), "rmse"] < 0.15
    table = (tmp_path / "completion.md").read_text()
    (tmp_path / "completion.png").unlink()
    main([f"redraw={tmp_path}"])
    assert (tmp_path / "completion.png").exists()
    assert (tmp_path / "completion.md").read_text() == table


def test_user_file_with_missing_entries_runs_without_tensorly(tmp_path, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "tensorly", None)
    np.savez(tmp_path / "sensors.npz", readings=hide_entries(TENSOR, 0.1, 0), labels=np.arange(7))
    results = run_study(tmp_path / "run", f"tensors={tmp_path / 'sensors.npz'}", "key=readings")
    assert results[["dataset", "model"]].to_numpy().tolist() == [["sensors", "bayesian_als"]]
    assert results["rmse"].item() < 1e-3
    assert "need tensorly" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"first": TENSOR, "second": TENSOR}, r"set key to one of \['first', 'second'\]"),
        ({"tensor": np.arange(5.0)}, "two or more axes"),
        ({"tensor": np.array([["a", "b"]])}, "input.npz"),
        ({"tensor": np.array([[None, 1]])}, "input.npz"),
        ({"tensor": np.ones((1, 1))}, "hides none or all"),
    ],
)
def test_invalid_tensor_file_exits_with_its_cause(tmp_path, arrays, message):
    np.savez(tmp_path / "input.npz", **arrays)
    with pytest.raises(SystemExit, match=message):
        run_study(tmp_path / "run", f"tensors=[{tmp_path / 'input.npz'}]")


@pytest.mark.parametrize(("name", "message"), [("text", "not a valid"), ("absent", "no file")])
def test_unreadable_tensor_file_exits_with_its_cause(tmp_path, name, message):
    (tmp_path / "text.npz").write_text("1,2\n")
    with pytest.raises(SystemExit, match=message):
        run_study(tmp_path / "run", f"tensors={tmp_path / name}.npz")
