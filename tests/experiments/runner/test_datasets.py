import io
from types import SimpleNamespace

import pandas as pd
import pytest
from command_line import get_error_message, run_command

from bttkm.experiments.runner.datasets import load_dataset

QUICK_OVERRIDES = ["model=linear", "splits=1"]


def serve_uci_table(monkeypatch, path, roles):
    """Answer downloads as ucimlrepo does: with the CSV file at ``path`` parsed by pandas."""
    frame = pd.read_csv(io.BytesIO(path.read_bytes()))
    response = SimpleNamespace(
        data=SimpleNamespace(original=frame),
        metadata=SimpleNamespace(data_url=path.as_uri()),
        variables=pd.DataFrame({"name": list(frame), "role": roles}),
    )
    monkeypatch.setattr("ucimlrepo.fetch_ucirepo", lambda id: response)


def test_reader_options_are_keys(houses, tmp_path, capsys):
    houses["price"] = houses["price"].mask(houses.index < 5, -999)
    houses.to_csv(tmp_path / "houses.csv", index=False, sep=";")
    overrides = ["dataset=file", f"dataset.path={tmp_path}/houses.csv", "dataset.target=price"]
    overrides += ["dataset.missing=[-999.0]", "+dataset.kinds.age=ignore"]
    assert run_command(tmp_path, *overrides, *QUICK_OVERRIDES)["rmse"][0] < 0.1
    notes = capsys.readouterr().err
    assert "Left out 5 rows" in notes
    assert "Left out 'age'" in notes


@pytest.mark.parametrize("target", ["2019_20", "2020", "1.50", "1e3", "TRUE"])
def test_target_name_may_look_like_number(target, houses, tmp_path):
    houses.rename(columns={"price": target}).to_csv(tmp_path / "houses.csv", index=False)
    overrides = ["dataset=file", f"dataset.path={tmp_path}/houses.csv", f"dataset.target={target}"]
    assert run_command(tmp_path, *overrides, *QUICK_OVERRIDES)["rmse"][0] < 0.1


def test_unquoted_target_in_yaml_gets_hint(houses, tmp_path):
    houses.rename(columns={"price": "2019_20"}).to_csv(tmp_path / "houses.csv", index=False)
    (tmp_path / "dataset").mkdir()
    (tmp_path / "dataset/houses.yaml").write_text(f"path: {tmp_path}/houses.csv\ntarget: 2019_20")
    message = get_error_message(tmp_path / "run", f"--config-dir={tmp_path}", "dataset=houses")
    assert "read as the value 201920. Quote it" in message


@pytest.mark.parametrize("prefix", ["~/", ""])
def test_paths_start_at_home_or_working_directory(prefix, houses, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path.parent if prefix else tmp_path)
    houses.to_csv(tmp_path / "houses.csv", index=False)
    overrides = ["dataset=file", f"dataset.path={prefix}houses.csv", "dataset.target=price"]
    overrides += ["hydra.job.chdir=true", f"cache={prefix}cache"]
    run_command(tmp_path / "run", *overrides, *QUICK_OVERRIDES)
    assert len(list((tmp_path / "cache").iterdir())) == 1


def test_uci_table_omits_its_other_targets(houses, tmp_path, monkeypatch, capsys):
    houses.assign(tax=houses["price"] / 10).to_csv(tmp_path / "served.csv", index=False)
    serve_uci_table(monkeypatch, tmp_path / "served.csv", ["Feature"] * 5 + ["Target"] * 2)
    row = run_command(tmp_path, "dataset=uci", "dataset.id=7", *QUICK_OVERRIDES).iloc[0]
    assert row["dataset"] == "uci_7"
    assert row["rmse"] == pytest.approx(0.05, abs=0.02)
    assert "Left out 'tax'" in capsys.readouterr().err


def test_uci_labels_that_look_missing_survive_download_and_cache(tmp_path, monkeypatch):
    labels = ["NA", "None", "EU", "Asia"] * 10
    frame = pd.DataFrame({"region": [None, *labels[1:]], "class": labels})
    frame.to_csv(tmp_path / "served.csv", index=False)
    serve_uci_table(monkeypatch, tmp_path / "served.csv", ["Feature", "Target"])
    for _ in ("download", "cache"):
        _, table = load_dataset({"name": "uci", "id": 7})
        assert table.y.tolist() == labels
        assert table.X["region"][1:].tolist() == labels[1:]
        assert table.X["region"].isna().sum() == 1
        (tmp_path / "served.csv").unlink(missing_ok=True)
