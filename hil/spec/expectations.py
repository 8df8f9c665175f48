"""The `expect` section: which metrics exist, and the limits put on them."""

import math
from typing import Annotated, Any, NamedTuple, Self

from pydantic import AfterValidator, Field, ValidationInfo, model_validator

from hil.spec.errors import FieldError, suggestion
from hil.spec.model import Model, Positive, Time, lower_if_among, names_lowered, number
from hil.spec.units import UNITS, Quantity, Scales, display


class Metric(NamedTuple):
    kind: str
    resolution: float  # two means that are both below this tie
    more_is_better: bool = False


_LENGTH, _ANGLE, _TIME = Metric("length", 0.002), Metric("angle", 0.001745), Metric("time", 0.01)
_ERRORS = {
    **dict.fromkeys(("position", "horizontal", "x", "y", "z"), _LENGTH),
    **dict.fromkeys(("attitude", "tilt", "roll", "pitch", "yaw"), _ANGLE),
}
METRICS = {
    **{f"{error}_{summary}": metric for error, metric in _ERRORS.items() for summary in ("rms", "max", "steady")},
    "rise_time": _TIME,
    "overshoot": Metric("ratio", 0.005),
    "settling_time": _TIME,
    "recovery_time": _TIME,
    "attitude_recovery_time": _TIME,
    "oscillation": Metric("angular speed", 0.001745),
    "saturation": Metric("ratio", 0.001),
    "command_rate": Metric("rate of change", 0.001),
    "energy": Metric("energy", 0.0),
    "force_efficiency": Metric("ratio", 0.0, more_is_better=True),
    "touchdown_speed": Metric("speed", 0.01),
    "crashes": Metric("number", 0.0),
    "delay_margin": Metric("time", 0.0, more_is_better=True),
    "gain_margin": Metric("ratio", 0.0, more_is_better=True),
}
MARGINS = {"delay_margin": 0.2, "gain_margin": 0.6}  # how far each is followed
LARGEST_TURN = math.radians(170.5)  # of a graded step; near half a turn, either way round is right
STEP_METRICS = ("rise_time", "overshoot", "settling_time")
# The band that each of these waits for the error to stay within, by kind and default.
_BANDS = {
    "recovery_time": ("length", "5 cm"),
    "attitude_recovery_time": ("angle", "1 deg"),
    "settling_time": ("ratio", "5 %"),
}


class Expectation(Model):
    """Limits on one metric."""

    metric: Annotated[str, AfterValidator(lambda name: lower_if_among(name, METRICS))]  # or your own module:function
    unit: str = ""  # the SI unit that your own function returns
    max: Any = None  # must hold in every trial, unless there is a pass_rate
    min: Any = None  # must hold in every trial, unless there is a pass_rate
    vs_baseline: Annotated[float, number("ratio", positive=True)] | None = None  # at most this times the baseline's
    pass_rate: Annotated[float, number("ratio", positive=True, high=0.999999)] | None = None
    start: Annotated[Time | None, Field(alias="from")] = None  # in place of `settle`
    until: Time | None = None
    within: Any = None  # the band for a recovery or settling time
    resolution: Positive | None = None  # in SI; two means that are both below this tie

    @property
    def own(self) -> bool:
        """Whether the metric is the user's `module:function`."""
        return ":" in self.metric

    @property
    def is_margin(self) -> bool:
        return self.metric in MARGINS

    @property
    def traits(self) -> Metric:
        traits = METRICS.get(self.metric) or Metric(_kind_of(self.unit), 0.0)
        return traits._replace(resolution=self.resolution or traits.resolution)

    @model_validator(mode="after")
    def _limits(self, info: ValidationInfo) -> Self:
        if not self.own and self.metric not in METRICS:
            raise FieldError(f"unknown metric '{self.metric}'. {suggestion(self.metric, METRICS)}")
        if self.unit and not self.own:
            raise FieldError("only a metric of your own takes a unit. Put the unit after the limit.", "unit")
        if self.within is not None and self.metric not in _BANDS:
            raise FieldError(f"only {', '.join(_BANDS)} take this. Remove it.", "within")
        if self.pass_rate and self.max is None and self.min is None:
            raise FieldError("a pass rate applies to 'max' or 'min'. Add one.", "pass_rate")
        if self.vs_baseline and self.traits.more_is_better:
            raise FieldError(f"more {self.metric} is better, and this is an upper limit. Use 'min'.", "vs_baseline")
        written = {key: (Quantity(self.traits.kind), getattr(self, key)) for key in ("max", "min")}
        if self.metric in _BANDS:
            kind, default = _BANDS[self.metric]
            written["within"] = Quantity(kind, positive=True), self.within or default
        parsed = {}
        for key, (quantity, text) in written.items():
            try:
                parsed[key] = None if text is None else self._limit(quantity, text, info.context)
            except ValueError as error:
                raise FieldError(str(error), key) from None
        low, high = parsed["min"], parsed["max"]
        if self.is_margin and (high is not None or self.start is not None or self.until is not None):
            raise FieldError("a margin is of the whole flight, and more is better. Give only 'min'.")
        if self.is_margin and (low or 0.0) > MARGINS[self.metric]:
            raise FieldError(f"it is followed only up to {display(MARGINS[self.metric], self.traits.kind)}.", "min")
        if low is not None and high is not None and low > high:
            raise FieldError("this is above 'max', so nothing could pass. Swap them.", "min")
        return self.model_copy(update=parsed)

    def _limit(self, quantity: Quantity, text: Any, scales: Scales | None) -> float:
        limit = float(quantity.parse(text, scales))
        if quantity.kind == "ratio" and limit >= 1 and "%" not in str(text):
            meant = display(limit / 100, "ratio")
            raise ValueError(f"a bare {text} is {display(limit, 'ratio')}. Write '{meant}', or that if you mean it.")
        return limit

    @property
    def has_limit(self) -> bool:
        return any(limit is not None for limit in (self.max, self.min, self.vs_baseline))


def _kind_of(unit: str) -> str:
    kinds = {next(iter(units)): kind for kind, units in reversed(UNITS.items())}
    if unit not in kinds:
        raise FieldError(f"give the SI unit that the function returns. {suggestion(unit, filter(None, kinds))}", "unit")
    return kinds[unit]


def named(written: Any) -> Any:
    """An entry's name is its metric, unless it gives one."""
    if not isinstance(written, dict):
        return written
    entries = names_lowered(written, METRICS)
    for name, limits in entries.items():
        if not isinstance(limits, dict):
            raise FieldError("say what kind of limit this is, as in {max: 3 cm} or {vs_baseline: 1}.", name)
    return {name: {"metric": name, **limits} for name, limits in entries.items()}
