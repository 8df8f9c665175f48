"""One side of one scenario, pinned to everything that its flights depend on."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import hil
from hil.control.policy import Learned
from hil.grade.measurements import Measured
from hil.run.match import Match
from hil.run.watchdog import Watchdog
from hil.spec.conditions import Role
from hil.spec.errors import InputError
from hil.spec.model import fingerprint
from hil.spec.sources import files_hash, sources_of

Job = Callable[..., Measured]  # takes a watchdog, a match, a side, and what else it needs
_CHANGED = "changed during the campaign, or differs on a worker. Run again on files that stay as they are."


class Order(NamedTuple):
    match: Match
    side: Role
    files: list[Path]  # the user's, as far as flying and measuring are known to load them
    files_sha256: str
    key: str  # the same for orders that fly alike, as a baseline does against each checkpoint


def hil_build() -> str:
    """With a hash of its source, since many commits share a version."""
    return f"{hil.__version__}+{files_hash(sorted(Path(hil.__file__).parent.rglob('*.py')))[:12]}"


def _users_files(match: Match, side: Role) -> list[Path]:
    files, case = [], match.case
    for controller in match.flying(side).values():
        if isinstance(controller, Learned):
            files += (own := controller.files())
            if files_hash(own) != controller.weights:
                raise InputError(f"{controller.name} {_CHANGED}")
    for name, expectation in case.scenario.expect.items():
        if expectation.own and (file := getattr(case.own_code(name).module(), "__file__", None)):
            files += sources_of(Path(file))
    return files


def order_of(watchdog: Watchdog, match: Match, side: Role) -> Order:
    """A job, since it imports the user's code."""
    case, files = match.case, _users_files(match, side)
    flying = {role: (controller.name, controller.sha256) for role, controller in match.flying(side).items()}
    sha256 = files_hash(files)
    key = fingerprint([case.id, case.inputs(), case.vehicle.sha256, match.entry, side, flying, sha256])
    return Order(match, side, files, sha256, key)


def carry_out(watchdog: Watchdog, order: Order, job: Job, *arguments: Any) -> Measured:
    """A job. It refuses to fly other files than those that the result will be filed under."""
    if files_hash(_users_files(order.match, order.side)) != order.files_sha256:
        raise InputError(f"a metric of {order.match.case.id} {_CHANGED}")
    return job(watchdog, order.match, order.side, *arguments)
