"""The scenario file, once its vehicle is known."""

import itertools
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from hil.maths.rotation import from_euler
from hil.spec.conditions import Bounds, Charge, Event, Fan, Initial, LinkFaults, Liquid, Payload, Role, Wind
from hil.spec.errors import FieldError
from hil.spec.expectations import LARGEST_TURN, STEP_METRICS, Expectation, named
from hil.spec.faults import Fault, Wall
from hil.spec.model import Delay, Model, Time, number
from hil.spec.setpoints import Waypoint, targets
from hil.spec.units import display
from hil.spec.vehicle import ControllerName, Vehicle

MAX_DURATION = 1800.0
MAX_TRIALS = 1_000_000
MAX_ENTRIES = 1000  # of setpoint, and of events
MAX_METRICS = 100
MAX_FAULTS = 100  # each is code in a kernel
_SHORTEST_WINDOW = 0.05
_HEAVIEST = 20
_TOO_HEAVY = f"the payload is over {_HEAVIEST} times the vehicle's mass. A bare number is in kg: add the unit."


class Scenario(Model):
    """What is flown, and the limits that it is held to."""

    name: str = ""
    vehicle: str  # a name under fixtures/vehicles/, a path, or `any`
    duration: Annotated[float, number("time", low=0.1, high=MAX_DURATION)]
    settle: Time = 0.0  # metrics start here
    trials: Annotated[int, Field(ge=1, le=MAX_TRIALS)] = 64
    policy: ControllerName | None = None  # in place of the vehicle's
    baseline: ControllerName | None = None  # in place of the vehicle's
    track: Literal["pose", "attitude"] = "pose"  # `attitude` holds attitude and height, and lets the vehicle drift
    setpoint: Annotated[tuple[Waypoint, ...], Field(min_length=1, max_length=MAX_ENTRIES)]
    initial: Initial = Field(default_factory=Initial)
    land: bool = False  # the motors stop at touchdown
    payload: Payload | None = None
    fan: Fan | None = None
    wind: Wind | None = None
    wall: Wall | None = None
    tank: Liquid | None = None
    battery: Charge | None = None
    latency: Delay = 0.0  # added between command and actuator; controllers are not told
    link: LinkFaults | None = None
    events: Annotated[tuple[Event, ...], Field(max_length=MAX_ENTRIES)] = ()
    bounds: Bounds = Field(default_factory=Bounds)
    vary: dict[str, Any] = Field(default_factory=dict)  # numbers that differ in each trial, by path, as payload.mass
    actual: Vehicle  # the vehicle file with the scenario's changes, which controllers are not told
    expect: Annotated[dict[str, Expectation], BeforeValidator(named), Field(min_length=1, max_length=MAX_METRICS)]

    @property
    def switches(self) -> list[tuple[float, Role]]:
        return [(event.at, event.engage) for event in self.events if event.engage]

    @property
    def has_link_faults(self) -> bool:
        return bool(self.link) or any(event.blackout or event.reboot for event in self.events)

    @property
    def faults(self) -> list[tuple[float, Fault]]:
        return [(event.at, fault) for event in self.events if (fault := event.fault)]

    @property
    def loses_pose(self) -> bool:
        return any(event.mocap and event.mocap.dropout for event in self.events)

    @property
    def first_pilot(self) -> Role:
        return "baseline" if self.switches and self.switches[0][1] == "policy" else "policy"

    @property
    def policy_from(self) -> float:
        """When the policy first flies."""
        return self.switches[0][0] if self.first_pilot == "baseline" else 0.0

    @property
    def graded_from(self) -> float:
        """`settle`, which is the first change of pilot unless the file gives it."""
        return self.switches[0][0] if self.switches and "settle" not in self.model_fields_set else self.settle

    @property
    def steps(self) -> list[int]:
        """The waypoints that jump."""
        poses = targets(self.setpoint)
        return [i for i, point in enumerate(self.setpoint) if i and not point.over and poses[i] != poses[i - 1]]

    @model_validator(mode="after")
    def _timeline(self) -> Self:
        first, end = self.setpoint[0], display(self.duration, "time")
        if first.at != 0 or first.over or first.position is None:
            raise FieldError(
                "the first setpoint is where the flight starts. Give 'at: 0 s' and a 'position'.", "setpoint", 0
            )
        for index, (before, point) in enumerate(itertools.pairwise(self.setpoint), start=1):
            if before.recorded:
                raise FieldError("nothing can follow recorded setpoints. Make them the last entry.", "setpoint", index)
            if point.at <= before.at or point.at < before.end - 1e-9:
                until = display(before.end, "time")
                raise FieldError(f"the setpoint before lasts until {until}. Start later.", "setpoint", index, "at")
        for section in ("setpoint", "events"):
            for index, entry in enumerate(getattr(self, section)):
                if entry.at > self.duration - _SHORTEST_WINDOW:
                    raise FieldError(f"the flight ends at {end}. Make this earlier.", section, index, "at")
        for index, point in enumerate(self.setpoint):
            if point.path and point.at + point.path.period > self.duration:
                raise FieldError(f"the flight ends at {end}, before one lap. Lengthen it.", "setpoint", index, "path")
            if self.track == "attitude" and point.recorded:
                raise FieldError("these are positions. Remove 'track: attitude'.", "setpoint", index, "recorded")
            if self.track == "attitude" and point.position and point.position[:2] != first.position[:2]:
                message = "under 'track: attitude' the vehicle drifts, so only the height can change. Keep x and y."
                raise FieldError(message, "setpoint", index, "position")
        if self.graded_from > self.duration - _SHORTEST_WINDOW:
            raise FieldError(f"nothing is left to grade: the flight ends at {end}. Shorten this.", "settle")
        return self

    @model_validator(mode="after")
    def _events(self) -> Self:
        loaded, busy_until, last = self.payload is not None, dict.fromkeys(("gust", "push", "reboot"), 0.0), 0.0
        for index, event in enumerate(self.events):
            problem = None
            if event.at < last:
                problem = "this is earlier than the event before. List events in order."
            elif event.drop and not loaded:
                problem = "there is no payload to drop. Add a 'payload', or attach one first."
            elif event.attach and event.attach.mass > _HEAVIEST * self.actual.mass:
                problem = _TOO_HEAVY
            elif event.fan and not self.fan:
                problem = "there is no fan. Add a 'fan' section."
            elif event.drain is not None and not self.actual.tank:
                problem = f"{self.actual.name} has no tank. Remove this event."
            elif event.engage and event.at == 0:
                problem = "the other controller must fly first. Engage later than 0 s."
            elif (event.blackout or event.reboot) and event.at == 0:
                problem = "the flight computer must first see where it is. Start later than 0 s."
            elif lasting := event.gust or event.push or event.reboot:
                if event.at < busy_until[event.action] - 1e-9:
                    problem = f"the {event.action} before is not over yet. Start later."
                busy_until[event.action] = event.at + lasting.duration
            if problem:
                raise FieldError(problem, "events", index)
            loaded, last = bool(event.attach) or (loaded and not event.drop), event.at
        if self.payload and self.payload.mass > _HEAVIEST * self.actual.mass:
            raise FieldError(_TOO_HEAVY, "payload", "mass")
        for part in ("tank", "battery"):
            if getattr(self, part) and not getattr(self.actual, part):
                raise FieldError(f"{self.actual.name} has no {part}. Add one to its file, or remove this.", part)
        return self

    @model_validator(mode="after")
    def _faults(self) -> Self:
        if len(self.faults) > MAX_FAULTS:
            raise FieldError(f"there are more than {MAX_FAULTS} faults. Split the scenario.", "events")
        for index, event in enumerate(self.events):
            if not (fault := event.fault):
                continue
            try:
                fault.check_against(self.actual, event.at)
            except FieldError as error:
                raise FieldError(str(error), "events", index, event.action, *error.path) from None
            for before in self.events[:index]:
                other = before.fault
                lasts = other and (other.duration is None or before.at + other.duration > event.at + 1e-9)
                if other and lasts and other.clashes_with(fault, before.at == event.at):
                    message = (
                        f"{fault.part} still has its fault from {display(before.at, 'time')}, and one would hide or "
                        "contradict the other. Give that one a 'duration' that ends by now, or start this later."
                    )
                    raise FieldError(message, "events", index)
        return self

    @model_validator(mode="after")
    def _gradable(self) -> Self:
        if not any(expectation.has_limit for expectation in self.expect.values()):
            raise FieldError("nothing here can fail. Give a metric a 'max', 'min' or 'vs_baseline'.", "expect")
        for name, expectation in self.expect.items():
            start, end = self.window(expectation)
            problem = None
            if end > self.duration or end - start < _SHORTEST_WINDOW:
                problem = (
                    f"its window, {start:g} s to {end:g} s, is empty or outlasts the flight. Check 'from' and 'until'."
                )
            elif expectation.has_limit and end < self.policy_from + _SHORTEST_WINDOW:
                problem = "its window ends before the policy is engaged, so it would grade the baseline. End it later."
            elif expectation.metric in STEP_METRICS:
                problem = self._step_problem(start, end)
            elif expectation.metric == "touchdown_speed" and not self.land:
                problem = "this scenario does not land. Add 'land: true'."
            if problem:
                raise FieldError(problem, "expect", name)
        return self

    def _step_problem(self, start: float, end: float) -> str | None:
        poses, times = targets(self.setpoint), [*(point.at for point in self.setpoint), end]
        graded = [i for i in self.steps if start <= times[i] < end]
        for i in graded:
            turned = (from_euler(*poses[i - 1].angles).inverse() @ from_euler(*poses[i].angles)).rotation_vector()
            if min(times[i + 1], end) - times[i] < _SHORTEST_WINDOW:
                return f"the step at {times[i]:g} s has no time to be followed. Hold it longer, or move 'until'."
            if turned.norm() > LARGEST_TURN or (turned.norm() < 1e-6 and poses[i].position == poses[i - 1].position):
                return f"the step at {times[i]:g} s has no clear way round. Turn by 170 deg at most."
        if not graded:
            return f"no setpoint steps between {start:g} s and {end:g} s. Add a step, or move 'settle' or 'from'."
        return None

    def window(self, expectation: Expectation) -> tuple[float, float]:
        start = self.graded_from if expectation.start is None else expectation.start
        return start, self.duration if expectation.until is None else expectation.until
