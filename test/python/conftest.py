import pytest

import packages
import postgres_server
import s3_server
from harness import ALL_KINDS, Catalog, connect


@pytest.fixture(scope="session")
def postgres():
    with postgres_server.running() as server:
        yield server


@pytest.fixture(scope="session")
def dist(tmp_path_factory):
    """The folder that `make package` fills."""
    return packages.build(tmp_path_factory.mktemp("dist"))


@pytest.fixture(scope="session")
def wheel_site(dist, tmp_path_factory):
    """A folder for PYTHONPATH, with the wheel installed."""
    return packages.install_wheel(dist, tmp_path_factory.mktemp("site"))


@pytest.fixture(scope="session")
def s3(tmp_path_factory):
    with s3_server.running(tmp_path_factory.mktemp("s3")) as server:
        yield server


@pytest.fixture
def new_catalog(request, tmp_path_factory):
    """A function from a kind of lake to a fresh `Catalog`."""

    def new(kind):
        server = request.getfixturevalue("postgres") if kind.startswith("postgres") else None
        return Catalog.new(kind, tmp_path_factory.mktemp(kind), server)

    return new


@pytest.fixture
def con():
    """A connection with both extensions loaded and no lake."""
    with connect() as connection:
        yield connection


@pytest.fixture
def lake(new_catalog):
    """A connection using a fresh lake called `lake`, on a DuckDB catalog."""
    with new_catalog("duckdb").connect() as connection:
        yield connection


@pytest.fixture(params=ALL_KINDS)
def catalog(request, new_catalog):
    """A fresh `Catalog` of each kind in turn, not yet attached."""
    return new_catalog(request.param)


@pytest.fixture
def each_lake(catalog):
    """`lake`, on each kind of catalog in turn."""
    with catalog.connect() as connection:
        yield connection
