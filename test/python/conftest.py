import pytest

import packages
import postgres_server
import s3_server
import slow
import viewer_page
from cli import SORTS, Cli
from harness import ALL_KINDS, Catalog, connect


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="leave out the tests that slow.py names")
    parser.addoption("--cli", help="run the tests marked any_cli on this DuckDB CLI, and no others")
    parser.addoption("--catalog", choices=SORTS, help="with --cli, only this sort of catalog")


def pytest_generate_tests(metafunc):
    option = metafunc.config.option
    if option.cli and metafunc.definition.get_closest_marker("any_cli"):
        metafunc.parametrize("cli", [option.catalog] if option.catalog else SORTS, indirect=True)


def pytest_collection_modifyitems(config, items):
    if config.option.cli:
        config.hook.pytest_deselected(items=[item for item in items if not item.get_closest_marker("any_cli")])
        items[:] = [item for item in items if item.get_closest_marker("any_cli")]
    elif config.option.quick:
        left_out = set(filter(slow.is_slow, items))
        config.hook.pytest_deselected(items=list(left_out))
        items[:] = [item for item in items if item not in left_out]


@pytest.fixture
def cli(request):
    """The CLI under test with one sort of catalog, or None for the venv's DuckDB."""
    if not request.config.option.cli:
        return None
    chosen = Cli(request.config.option.cli, request.param)
    if obstacle := chosen.obstacle("duckdb"):
        pytest.skip(obstacle)
    return chosen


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


@pytest.fixture(scope="module")
def browser():
    with viewer_page.chromium() as started:
        yield started


@pytest.fixture
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def new_catalog(request, tmp_path_factory, cli):
    """A function from a kind of lake to a fresh `Catalog`."""

    def new(kind, cli=cli):
        if cli and (obstacle := cli.obstacle(kind)):
            pytest.skip(obstacle)
        server = request.getfixturevalue("postgres") if kind.startswith("postgres") else None
        return Catalog.new(kind, tmp_path_factory.mktemp(kind), server).on(cli)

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
