"""What is compared with what."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from hil.control.chain import complete, entry_level
from hil.control.nominal import Nominal
from hil.control.policy import Controller, Learned, Onboard, rate_of
from hil.spec.cases import Case
from hil.spec.conditions import Role
from hil.spec.manifest import Level

SIDES: tuple[Role, ...] = ("policy", "baseline")


@dataclass(frozen=True)
class Match:
    """A case, and the two controllers that are compared on it. Plain data, so a worker can fly it."""

    case: Case
    policy: Controller
    baseline: Controller
    delays: Mapping[Role, float] = field(default_factory=dict)  # what a real link and computer add to each side
    factors: Mapping[str, float] = field(default_factory=dict)  # from the file's rotor to a measured one, by path

    def flying(self, side: Role) -> dict[Role, Controller]:
        """Who plays each role. On the baseline's side it also stands in for the policy, handovers included."""
        candidate = self.policy if side == "policy" else self.baseline
        return (
            {"policy": candidate, "baseline": self.baseline} if self.case.scenario.switches else {"policy": candidate}
        )

    def runs_users_code(self, side: Role) -> bool:
        """If not, a worker that stalls or dies on this side is the rig's fault."""
        return any(isinstance(controller, Learned) for controller in self.flying(side).values())

    @property
    def entry(self) -> Level:
        return entry_level(self.policy, self.baseline)

    def nominal(self, side: Role) -> Nominal:
        return Nominal(self.case.vehicle, rate_of(self.flying(side)["policy"], self.case.vehicle))

    def stage_names(self, side: Role) -> list[str]:
        if isinstance(self.flying(side)["policy"], Onboard):
            return []
        stages = complete(self.flying(side)["policy"], self.nominal(side), self.entry)
        return list(dict.fromkeys(stage.name for stage in stages))
