"""``thesis`` and ``compare``: several models on several datasets."""

import numpy as np
import pandas as pd
import pytest
from command_line import TOY_OVERRIDES, get_error_message, run_command


def test_thesis_tables_mark_corrupt_dataset_and_resume_once_repaired(tmp_path, data_directory):
    overrides = [
        "experiment=thesis",
        "datasets=[yacht,energy_thesis]",
        "models=[btn,bttkm]",
        *TOY_OVERRIDES,
    ]
    overrides.append(f"cache={tmp_path}/cache")
    (data_directory / "energy.csv").touch()
    assert "energy.csv" in get_error_message(tmp_path, *overrides)
    before = pd.read_csv(tmp_path / "results.csv").query("dataset == 'yacht'")
    errors = before.groupby("model")["rmse"].agg(["mean", np.ptp])

    table = pd.read_csv(tmp_path / "table_3_2.csv").filter(like="RMSE")
    assert float(table["RMSE or error rate: BTTKM"][0]) == pytest.approx(
        errors.loc["bttkm", "mean"]
    )
    assert table["RMSE or error rate: BTTKM"][1] == "no data"
    assert table["RMSE or error rate: SP-BTN (quoted)"].tolist() == [0.506, 0.549]
    assert "BTTKM 0 of 2" in (tmp_path / "table_3_2.md").read_text(encoding="utf-8")
    comparison = pd.read_csv(tmp_path / "ours_and_printed.csv").iloc[0]
    reported = [
        float(comparison[f"RMSE or error rate: {c}"]) for c in ("Ours", "Printed", "Rescaled")
    ]
    assert reported == pytest.approx([errors.loc["bttkm", "mean"], 0.121, 0.363])
    assert pd.read_csv(tmp_path / "table_3_1.csv")["BTTKM: a0"].tolist() == [5, 0.1]

    (data_directory / "energy.csv").unlink()
    after = run_command(tmp_path, *overrides)
    assert after["rmse"].notna().tolist() == [True] * 8
    assert after["fit_seconds"][:4].tolist() == before["fit_seconds"].tolist()

    single_pair = run_command(
        tmp_path / "single_pair", "dataset=yacht", "model=btn", *TOY_OVERRIDES
    )
    assert single_pair["rmse"].tolist() == after["rmse"][:2].tolist()


def test_compare_takes_further_tables_with_the_target_last(tmp_path):
    X = np.random.default_rng(0).normal(size=(60, 2))
    for name, scale in (("one.csv", 1), ("$ten$.csv.gz", 10)):
        frame = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "y": scale * np.sin(X).sum(axis=1)})
        frame.to_csv(tmp_path / name, index=False)
    results = run_command(
        tmp_path / "run",
        *("experiment=compare", "datasets=[]", f"tables=[{tmp_path}/*.csv*]", *TOY_OVERRIDES),
        "models=[bttkm,gp,gp_ard]",
    )
    errors = results.pivot_table("rmse", "dataset", "model")
    assert list(errors) == ["bttkm", "gp"]  # `only` keeps gp_ard to the four regression sets
    np.testing.assert_allclose(errors.loc["$ten$.csv.gz"], 10 * errors.loc["one.csv"], rtol=1e-2)
    ratio = np.sqrt(np.prod(errors["bttkm"] / errors["gp"]))
    assert f"geometric mean {ratio:.3f}" in (tmp_path / "run/scores.md").read_text(encoding="utf-8")
