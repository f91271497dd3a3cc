"""`bttkm fit`, `bttkm predict` and `bttkm score`, end to end."""

import csv
import shutil
import signal
import subprocess
import sys
import zipfile
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from saved_models import MODEL_DIRECTORY
from table_files import make_houses

import bttkm
from bttkm.cli import main

SMALL_MODEL_FLAGS = "--R-max 2 --M-max 4 --members 2 --max-iter 5 --jobs 1"


@pytest.fixture(autouse=True)
def directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    make_houses(80).to_csv("houses.csv", index=False)
    return tmp_path


def run_command(text, *extra_arguments):
    return main([*text.split(), *extra_arguments])


def read_files(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir()}


def test_fits_and_predicts_european_file(directory, capsys):
    style = {"sep": ";", "decimal": ",", "date_format": "%d/%m/%Y", "index": False}
    make_houses(80).assign(id=range(80)).to_csv("houses.csv", **style)
    command = "fit houses.csv --target PRICE -o model.npz --include-training-data"
    assert run_command(f"{command} {SMALL_MODEL_FLAGS}") == 0
    model = bttkm.load("model.npz")
    printed = capsys.readouterr().out
    price = make_houses(80).price
    rmse = np.sqrt(np.mean((model.oof_dist_.mean() - price[model.oof_rows_]) ** 2))
    baseline = np.sqrt(np.mean((price.mean() - price[model.oof_rows_]) ** 2))
    for text in ("80 rows with 3 inputs", "an identifier", "written dmy", f"{rmse:,.0f}"):
        assert text in printed
    assert f"{baseline:,.0f}" in printed
    assert (directory / "model.report.png").read_bytes().startswith(b"\x89PNG")

    new_rows = make_houses(6, seed=1).assign(sold=pd.Timestamp("2023-04-03"), id=list("abcdef"))
    new_rows.iloc[:, ::-1].to_csv("new.csv", **style)
    quantiles = ["--quantile", "0.9", "--quantile", ".025"]
    assert (
        run_command("predict model.npz new.csv -o out.csv --level 0.8 --keep id", *quantiles) == 0
    )
    output = pd.read_csv("out.csv")
    distribution = model.predict_dist(new_rows[["area", "town", "sold"]])
    assert list(output) == ["id", "prediction", "std", "lower", "upper", "q0.9", "q0.025"]
    assert output.pop("id").tolist() == list("abcdef")
    expected = [
        distribution.mean(),
        distribution.std(),
        *distribution.interval(0.8),
        distribution.ppf(0.9),
        distribution.ppf(0.025),
    ]
    np.testing.assert_allclose(output.T, expected, rtol=1e-12)
    np.testing.assert_allclose(output.prediction, new_rows.price, rtol=0.3)


def test_labels_are_escaped_in_outputs(directory):
    labels = ["$x^2$", "=1+1", "a_b & 50%"]
    frame = make_houses(90).rename(columns={"area": r"$\bad{$"}).replace({"Delft": "$x^$"})
    frame["=y"] = np.array(labels)[np.digitize(frame.pop("price"), [3e5, 5e5])]
    frame.to_csv("odd.csv", index=False)
    assert (
        run_command(f"fit odd.csv --target =y -o model.npz --picture page.pdf {SMALL_MODEL_FLAGS}")
        == 0
    )
    assert (directory / "page.pdf").read_bytes().startswith(b"%PDF")

    assert run_command("predict model.npz odd.csv -o out.csv") == 0
    output = pd.read_csv("out.csv")
    assert list(output) == ["prediction", *(f"p_{label}" for label in labels)]
    assert set(output.prediction) == {"$x^2$", "'=1+1", "a_b & 50%"}
    assert (output.prediction.str.lstrip("'") == frame["=y"]).mean() > 0.7


def test_predicts_with_model_saved_from_python():
    X = make_houses(40)
    y = X.pop("price")
    X = X.assign(
        garden=y > 4e5, floor=pd.Categorical(np.arange(40) % 3), lift=(y > 3e5).astype(object)
    )
    model = bttkm.BTTKMRegressor(R_max=2, M_max=3, max_iter=2, n_jobs=1).fit(X, y)
    model.save("model.npz")
    X.to_csv("new.csv")
    assert run_command("predict model.npz new.csv -o out.tsv") == 0
    output = pd.read_csv("out.tsv", sep="\t")
    np.testing.assert_allclose(output.prediction, model.predict(X), rtol=1e-12)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("fit houses.csv --target price -o houses.csv", "is a table"),
        ("fit houses.csv --target price -o link.npz", "would overwrite houses.csv"),
        ("fit houses.csv --target price -o nowhere/m.npz", "there is no directory nowhere"),
        ("fit houses.csv --target price -o .", "not a file"),
        ("fit houses.csv --target price -o m.npz --picture a.gif", ".png or .pdf"),
        ("fit houses.csv --target cost -o model.npz", "no column 'cost'"),
        ("fit houses.csv --target price -o model.npz --ignore size", "no column 'size'"),
        ("fit houses.csv --target price -o m.npz --date sold --ignore sold", "given to both"),
        ("fit houses.csv --target price -o m.npz --number town", "or fit with --category town."),
        ("fit houses.csv --target price -o m.npz --encoding ascii", "as in --encoding cp1252."),
        ("score model.npz houses.csv", "Pass --target"),
        ("score model.npz houses.csv --target area", "is an input"),
        ("fit absent.csv --target price -o model.npz", "absent.csv does not exist"),
        (
            "fit houses.csv --target price -o m.npz --member-types tensor_train --R-max 5000",
            "Lower --R-max",
        ),
        ("fit houses.csv --target price -o m.npz --target-kind count", "--target-kind count needs"),
        ("fit houses.csv --target town -o m.npz --target-kind real", "which is not a number"),
        ("fit houses.csv --target price -o m.npz --group price", "cannot also hold the groups"),
        ("fit houses.csv --target price -o m.npz --group buyer", "no column 'buyer'"),
        ("fit houses.csv --target price -o m.npz --weight town", "which is not a number"),
        ("fit houses.csv --target price -o m.npz --member-types forest", "--member-types"),
        ("predict model.npz houses.csv -o ./houses.csv", "would overwrite houses.csv"),
        ("predict model.npz houses.csv -o model.npz", "would overwrite model.npz"),
        ("predict model.npz houses.csv -o out.xlsx", "names a CSV file"),
        ("predict houses.csv model.npz -o out.csv", "not a bttkm model file"),
        ("predict absent.npz houses.csv -o out.csv", "absent.npz: No such file"),
        ("predict als.npz houses.csv -o out.csv", "not fitted on a table with column names"),
    ],
)
def test_error_names_cause_and_changes_no_file(directory, capsys, text, message):
    for name, class_name in (("model.npz", "BTNRegressor"), ("als.npz", "BayesianALS")):
        shutil.copy(MODEL_DIRECTORY / f"version_1/{class_name}.npz", name)
    (directory / "link.npz").symlink_to("houses.csv")
    before = read_files(directory)
    assert run_command(text) == 1
    assert message in capsys.readouterr().err
    assert read_files(directory) == before


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM])
def test_interrupted_fit_keeps_earlier_model(directory, monkeypatch, capsys, signal_number):
    (directory / "model.npz").write_bytes(b"earlier")
    before = read_files(directory)
    monkeypatch.setattr(
        zipfile.ZipFile, "open", lambda *_, **__: signal.raise_signal(signal_number)
    )
    previous_handler = signal.signal(
        signal.SIGINT, signal.default_int_handler
    )  # as in a background job
    try:
        assert (
            run_command(
                f"fit houses.csv --target price -o model.npz {SMALL_MODEL_FLAGS} --max-iter 1"
            )
            == 130
        )
    finally:
        signal.signal(signal.SIGINT, previous_handler)
    assert "stopped" in capsys.readouterr().err
    assert read_files(directory) == before


def test_prints_version(capsys):
    with pytest.raises(SystemExit, match="0"):
        run_command("--version")
    assert capsys.readouterr().out == f"bttkm {version('bttkm')}\n"


def test_rejects_repeated_group_flag(capsys):
    with pytest.raises(SystemExit, match="2"):
        run_command("fit houses.csv --target price --group area --group town -o model.npz")
    assert "--group is given twice" in capsys.readouterr().err


def test_scores_regression_on_rows_with_target(capsys):
    assert run_command(f"fit houses.csv --target price -o model.npz {SMALL_MODEL_FLAGS}") == 0
    test = make_houses(30, seed=1)
    test.assign(price=test.price.mask(test.index < 2)).to_csv("test.csv", index=False)
    capsys.readouterr()
    assert run_command("score model.npz test.csv") == 0
    errors = bttkm.load("model.npz").predict(test[2:].drop(columns="price")) - test.price[2:]
    printed = capsys.readouterr().out
    for text in ("Left out 2 rows", "on 28 rows", f"{np.sqrt(np.mean(errors**2)):,.0f}"):
        assert text in printed


def test_scores_classifier_saved_from_python(capsys):
    X = make_houses(60)
    y = X.pop("price") > 4e5
    model = bttkm.BTTKMClassifier(R_max=2, M_max=3, max_iter=3, n_jobs=1).fit(X, y)
    model.save("model.npz")
    y[:9] = ~y[:9]
    X.assign(expensive=np.where(y, "TRUE", "FALSE")).to_csv("test.csv", index=False)
    assert run_command("score model.npz test.csv --target expensive") == 0
    assert f" {np.mean(model.predict(X) != y):.1%} " in capsys.readouterr().out


def test_copies_kept_column_verbatim():
    texts = [" pad ", "a  b", "line\nbreak", "a\rb", "1.0", "007", "1.50e0", "#N/A", "=1+1", ""]
    frame = make_houses(40).astype({"sold": str}).assign(ref=texts * 4)
    frame.loc[::3, "sold"] = "9999-12-31"
    frame.to_csv("odd.csv", index=False, lineterminator="\r\n")
    assert (
        run_command(f"fit odd.csv --target price --ignore ref -o model.npz {SMALL_MODEL_FLAGS}")
        == 0
    )
    assert run_command("predict model.npz odd.csv --keep ref -o out.csv") == 0
    with Path("out.csv").open(newline="") as file:
        kept = [row["ref"] for row in csv.DictReader(file)]
    assert kept == [text.replace("=", "'=") for text in texts] * 4


def test_help_imports_no_numerical_library():
    code = "import contextlib, sys, bttkm.cli\n"
    code += "with contextlib.suppress(SystemExit): bttkm.cli.main(['fit', '--help'])\n"
    code += "print('numpy' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).endswith("False\n")


def test_model_file_has_no_training_rows_by_default():
    assert run_command(f"fit houses.csv --target price -o model.npz {SMALL_MODEL_FLAGS}") == 0
    assert not hasattr(bttkm.load("model.npz"), "oof_rows_")


def test_label_with_zero_weight_does_not_shift_levels():
    frame = make_houses(80).drop(columns="sold").assign(weight=1)
    frame.loc[:2, ["town", "weight"]] = ["Aalst", 0]
    frame.to_csv("weighted.csv", index=False)
    command = f"fit weighted.csv --target price --weight weight -o model.npz {SMALL_MODEL_FLAGS}"
    assert run_command(command) == 0
    assert bttkm.load("model.npz").schema_.levels[1] == ["Delft", "Den Haag", "Zürich"]


def test_declared_category_of_unique_labels_is_an_input():
    make_houses(40).assign(code=[f"c{index}" for index in range(40)]).to_csv("codes.csv")
    command = f"fit codes.csv --target price --category code -o model.npz {SMALL_MODEL_FLAGS}"
    assert run_command(command) == 0
    assert len(bttkm.load("model.npz").schema_.levels[-1]) == 40


def test_passes_exposure_time_and_monotonic_flags():
    make_houses(80).assign(years=np.resize([0.5, 1, 2], 80)).to_csv("houses.csv", index=False)
    flags = f"--exposure years --time sold --increasing AREA --no-backtest {SMALL_MODEL_FLAGS}"
    assert run_command(f"fit houses.csv --target price -o model.npz {flags}") == 0
    model = bttkm.load("model.npz")
    assert model.exposure_column == "years"
    assert model.time_column == "sold"
    assert model.monotonic_cst == {"area": 1}
