"""How many bytes a tick puts on the line, and whether they fit its baud rate."""

from typing import NamedTuple

from hil.control.stack import lookaheads_of
from hil.link import protocol
from hil.link.framing import frame_size
from hil.maths.tree import leaves, map_leaves
from hil.run.match import Match
from hil.spec.airframe import no_measurements
from hil.spec.conditions import Role
from hil.spec.signals import Orders, Preview, Setpoint
from hil.spec.units import display

BITS_PER_BYTE = 10  # 8N1
USUAL_BAUDS = (57600, 115200, 230400, 460800, 921600, 1_000_000, 1_500_000, 2_000_000, 3_000_000, 4_000_000)
_USABLE = 0.8  # of a period; the rest is for computing


def blank_orders(match: Match, side: Role) -> Orders:
    return Orders(Setpoint(), (Preview(),) * len(lookaheads_of(*match.flying(side).values())), 0.0)


class Traffic(NamedTuple):
    """Of the fullest tick."""

    sent: int
    answered: int
    period: float

    def duration(self, baud: int) -> float:
        """The answer can only follow the sample, so the two directions take turns."""
        return (self.sent + self.answered) * BITS_PER_BYTE / baud

    def fits(self, baud: int) -> bool:
        return self.duration(baud) <= _USABLE * self.period

    def describe(self, baud: int) -> str:
        return (
            f"a tick sends up to {self.sent} bytes and gets {self.answered} back, which at {baud} baud takes "
            f"{display(self.duration(baud), 'time')} of its {display(self.period, 'time')}"
        )

    def remedy(self) -> str:
        if enough := next((baud for baud in USUAL_BAUDS if self.fits(baud)), None):
            return f"Use {enough} baud or more."
        least = self.duration(1) / (_USABLE * self.period)
        return f"That needs {least:.0f} baud, so use USB (baud: 12000000), TCP or UDP, or a slower policy."


def traffic_of(match: Match, side: Role = "policy") -> Traffic:
    # MAVLink drops trailing zeros, so every value is given a full last byte.
    blank = no_measurements(match.case.vehicle), blank_orders(match, side)
    sensed, orders = map_leaves(lambda _: 0.1, blank)
    _mode, *messages = protocol.TickWriter().messages(0.0, sensed, orders, "policy")
    answer = protocol.outputs(0, leaves(sensed.actuators))
    return Traffic(sum(map(frame_size, messages)), frame_size(answer), match.nominal(side).dt)
