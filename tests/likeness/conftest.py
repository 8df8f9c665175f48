import pytest

from helpers import ROOT
from hil.logs.reading import read_log
from hil.spec.vehicle import read_vehicle
from likeness.flights import AS_HIDDEN, simulated


@pytest.fixture(scope="session")
def x500():
    return read_vehicle("x500", ROOT)[0]


@pytest.fixture(scope="session")
def hidden(tmp_path_factory):
    """Its rotors are unequal and its centre of mass is off, as a real one's are."""
    actual = {**AS_HIDDEN, "variation": {"mass": 0, "inertia": 0}}
    return read_log(simulated(tmp_path_factory.mktemp("logs") / "hidden.csv", actual))


@pytest.fixture(scope="session")
def nominal(tmp_path_factory):
    return read_log(simulated(tmp_path_factory.mktemp("logs") / "nominal.csv", duration=10))
