import pytest
import ucimlrepo


@pytest.fixture(autouse=True)
def data_directory(tmp_path_factory, monkeypatch):
    """An empty ``BTTKM_DATA``. No test sees the user's data or cache, or can reach UCI."""

    def raise_connection_error(id):
        raise ConnectionError("Error connecting to server")

    directory = tmp_path_factory.mktemp("data")
    monkeypatch.setattr(ucimlrepo, "fetch_ucirepo", raise_connection_error)
    monkeypatch.setenv("BTTKM_DATA", str(directory))
    monkeypatch.setenv("XDG_CACHE_HOME", str(directory / "cache"))
    return directory
