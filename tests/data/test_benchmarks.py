import threading
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import ucimlrepo

from bttkm.data import benchmarks
from bttkm.data.benchmarks import (
    DatasetUnavailable,
    fetch_uci_table,
    get_cache_directory,
    load_benchmark,
)


def read_energy():
    return pd.read_csv(benchmarks.PACKAGE_DIRECTORY / "energy.csv.xz")


def serve_frame(monkeypatch, frame):
    """Answer every download with ``frame``, and return the list of ids requested."""
    requested_ids = []

    def fetch_response(id):
        requested_ids.append(id)
        roles = pd.DataFrame({"name": ["X1", "X2", "Y1"], "role": ["ID", "Feature", "Target"]})
        return SimpleNamespace(data=SimpleNamespace(original=frame), variables=roles)

    monkeypatch.setattr(ucimlrepo, "fetch_ucirepo", fetch_response)
    return requested_ids


@pytest.mark.parametrize(
    ("name", "shape", "mean_target"),
    [
        ("yacht", (308, 6), 10.4954),
        ("concrete", (1030, 8), 35.8180),
        ("airfoil", (1503, 5), 124.8359),
        ("energy", (768, 8), 22.3072),
        ("spambase", (4601, 57), 0.3940),
    ],
)
def test_shipped_tables_need_no_download(name, shape, mean_target):
    table = load_benchmark(name)
    assert table.X.shape == shape
    assert table.y.mean() == pytest.approx(mean_target, abs=1e-4)


def test_the_two_energy_tasks():
    standard = load_benchmark("energy")
    thesis = load_benchmark("energy_thesis")
    assert (list(standard.X), standard.y.name) == (list(read_energy())[:8], "Y1")
    assert (list(thesis.X), thesis.y.name) == ([*list(read_energy())[:8], "Y1"], "Y2")


def test_adult_keeps_the_same_complete_rows_raw_and_one_hot():
    coded = load_benchmark("adult")
    raw = load_benchmark("adult", one_hot=False)
    assert coded.X.shape == (45_222, 96)
    assert raw.X.shape == (45_222, 14)
    assert (raw.X.dtypes == "category").sum() == 8
    assert sorted(coded.y.unique()) == ["<=50K", ">50K"]
    assert coded.y.equals(raw.y)
    np.testing.assert_array_equal(coded.X["age"], raw.X["age"])


def test_a_download_is_cached(monkeypatch):
    requested_ids = serve_frame(monkeypatch, read_energy())
    assert (
        fetch_uci_table(242)
        == fetch_uci_table(242)
        == (get_cache_directory() / "uci_242.csv", ["Y1"], ["X1"])
    )
    assert requested_ids == [242]


def test_the_data_directory_comes_before_the_package(data_directory):
    (read_energy() * 2).to_csv(data_directory / "energy.csv", index=False)
    np.testing.assert_allclose(load_benchmark("energy").y, 2 * read_energy()["Y1"])


def test_with_no_network_the_message_says_which_file_goes_where(data_directory):
    with pytest.raises(DatasetUnavailable, match=r"/94/data\.csv as uci_94\.csv.*BTTKM_DATA"):
        fetch_uci_table(94)
    (data_directory / "uci_94.csv").touch()
    assert fetch_uci_table(94) == (data_directory / "uci_94.csv", [], [])


def test_a_download_times_out(monkeypatch):
    release = threading.Event()
    monkeypatch.setattr(ucimlrepo, "fetch_ucirepo", lambda id: release.wait())
    with pytest.raises(DatasetUnavailable, match=r"no answer in 0\.01 s"):
        fetch_uci_table(242, timeout=0.01)
    release.set()


@pytest.mark.parametrize(
    ("save", "cause"),
    [
        (lambda frame, path: frame.to_csv(path), "768 rows and 11 columns"),
        (lambda frame, path: frame.to_csv(path, index=False, sep=";"), "comma-separated"),
        (lambda frame, path: frame.assign(X1="word").to_csv(path, index=False), "hold numbers"),
        (lambda frame, path: frame.assign(Y1=frame.Y1[1:]).to_csv(path, index=False), "missing"),
        (lambda frame, path: path.touch(), "No columns"),
    ],
)
def test_invalid_file_is_named_with_the_cause(data_directory, save, cause):
    save(read_energy(), data_directory / "energy.csv")
    with pytest.raises(DatasetUnavailable, match=rf"energy\.csv: .*{cause}"):
        load_benchmark("energy")


def test_label_that_looks_missing_is_kept_in_users_copy(data_directory):
    adult = pd.read_csv(benchmarks.PACKAGE_DIRECTORY / "adult.csv.xz")
    adult.replace({"Private": "None", "Cuba": "NA"}).to_csv(
        data_directory / "adult.csv", index=False
    )
    assert load_benchmark("adult", one_hot=False).X.shape == (45_222, 14)
