"""The shipped vehicles as the equations take them, and a comparison for printed figures."""

from functools import cache

import numpy as np

from helpers import ROOT
from hil.control.nominal import Nominal
from hil.spec.airframe import airframe_of
from hil.spec.vehicle import read_vehicle

RPM = np.pi / 30


@cache
def vehicle(name):
    return read_vehicle(name, ROOT)[0]


def frame(name, dt=0.001):
    return airframe_of(vehicle(name), vehicle(name).footprint, dt)


def nominal(name):
    return Nominal(vehicle(name), 100)


def assert_reads(values, figures):
    """Each value rounds to its figure, at the digits that the figure shows."""
    values, figures = np.ravel(values), figures.split()
    assert len(values) == len(figures)
    for value, figure in zip(values, figures, strict=True):
        half_digit = 0.5 * 10.0 ** -len(figure.partition(".")[2])
        assert abs(value - float(figure)) <= half_digit * 1.0001, f"{value} is not {figure}, in {values}"
