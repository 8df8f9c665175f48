import pytest

from helpers import ROOT
from hil.logs.reading import read_log
from hil.spec.vehicle import read_vehicle
from likeness.flights import hidden_flight, simulated


@pytest.fixture(scope="session")
def x500():
    return read_vehicle("x500", ROOT)[0]


@pytest.fixture(scope="session")
def hidden(tmp_path_factory):
    return read_log(hidden_flight(tmp_path_factory.mktemp("logs") / "hidden.csv"))


@pytest.fixture(scope="session")
def nominal(tmp_path_factory):
    return read_log(simulated(tmp_path_factory.mktemp("logs") / "nominal.csv", duration=10))
