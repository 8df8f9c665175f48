import pytest

from bench.stands import rig_file
from helpers import ROOT, make_case
from hil.identify.rotor import Estimate
from hil.run.harness import Harness
from hil.run.options import Options
from hil.run.station import Unfit
from hil.spec.cases import read_cases
from hil.spec.errors import InputError


@pytest.mark.parametrize(
    ("bench", "said"),
    [
        ({"scenarios": ["any/hovre"]}, "Did you mean 'hover'"),
        ({"scenarios": ["any/hover[2]"]}, r"no scenario 'any/hover\[2\]'"),
        ({"scenarios": ["omav/hover"]}, "would fly omav, and the rotor on the bench is that of x500"),
        ({"scenarios": ["any/hover"], "vehicle": "omav"}, "Run with --vehicle=omav"),
        ({"rotor": 4}, "rotors 0 to 3"),
        ({"motor": 2}, "the serial driver has no use for this"),
        ({"throttle_range": [2000, 1000]}, "no throttle first"),
        ({"throttle_range": [1000]}, "as in"),
        ({"limits": {"throttle": 80}}, "add '%'"),
        ({"limits": {"sample_age": "1 s"}}, "at most 0.25 s"),
        ({"serial": {"line": "{thurst:g}"}}, "Did you mean 'thrust'"),
        ({"serial": {"line": "{thrust}"}}, "needs its unit"),
        ({"serial": {"line": "{speed:gf}"}}, "is a force"),
        ({"serial": {"line": "{speed:rpm}{thrust:N}"}}, "two columns touch"),
        ({"serial": {"line": "{voltage:V}"}}, "nothing here shows"),
        ({"serial": {"command": "T"}}, "where the number goes"),
        ({"unchecked": ["C_T", "C_M", "speed_constant", "max_speed", "lag", "lag_down", "delay"]}, "nothing is left"),
        ({"rig": {"clock": "lockstep"}}, "on the wall clock"),
    ],
)
def test_a_bad_bench_is_refused_with_its_line(tmp_path, bench, said):
    with pytest.raises(InputError, match=rf"rig.yaml:\d+: .*{said}"):
        Harness(Options(str(rig_file(tmp_path, **bench))), flying=False)


@pytest.mark.parametrize(("scenarios", "said"), [(["any/hover"], "is not for x500"), ([], "names no scenario")])
def test_a_policy_that_would_fly_nothing_is_an_error(tmp_path, scenarios, said):
    options = Options(str(rig_file(tmp_path, scenarios=scenarios)), str(ROOT / "fixtures/policies/omav.onnx"))
    with Harness(options, workers=1, flying=False) as harness, pytest.raises(InputError, match=said):
        harness.match(make_case())


def test_the_shipped_rig_flies_only_what_it_names_and_only_on_its_emulator():
    with Harness(Options("bench"), flying=False) as harness:
        assert harness.rig.bench.starts_emulator and harness.station.emulated
        harness.match(*read_cases(ROOT / "scenarios/any/hover.yaml"))
        with pytest.raises(Unfit, match="does not name it"):
            harness.match(make_case())


@pytest.mark.parametrize(
    ("low", "high", "verdict"),
    [(96, 104, "pass"), (94, 96, "inconclusive"), (90, 110, "inconclusive"), (90, 94, "fail"), (106, 107, "fail")],
)
def test_only_an_interval_that_is_wholly_within_the_tolerance_passes(low, high, verdict):
    assert Estimate((low + high) / 2, low, high).against(100, 5) == verdict
