"""The policies of a campaign, each checked and matched with its scenarios before anything flies."""

import json
import os
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from hil.campaign.orders import Order, order_of
from hil.control.policy import MANIFEST_KEY
from hil.records.run import write_atomically
from hil.run.attempts import explain
from hil.run.casting import Casting
from hil.run.harness import Harness
from hil.run.match import SIDES
from hil.run.options import Options
from hil.run.station import Unfit
from hil.run.workers import WorkerLost
from hil.spec.cases import Case
from hil.spec.conditions import Role
from hil.spec.errors import InputError, shown
from hil.spec.lookup import SUFFIXES
from hil.spec.model import fingerprint

_MODELS = (".onnx", ".pt2")
_SHARED_MANIFEST = "manifest"


@dataclass(frozen=True)
class Entrant:
    name: str
    options: Options
    orders: list[dict[Role, Order]] = field(default_factory=list)  # for each scenario that it fits
    unfit: dict[str, str] = field(default_factory=dict)
    broken: str = ""  # why it cannot fly


def entrant(harness: Harness, cases: Sequence[Case], name: str, options: Options) -> Entrant:
    casting, found = Casting(options, harness.workers), Entrant(name, options)
    for case in cases:
        try:
            match = casting.match(case, harness.station)
            found.orders.append({side: harness.workers.submit(order_of, match, side).result() for side in SIDES})
        except Unfit as unfit:
            found.unfit[case.id] = str(unfit)
        except WorkerLost as lost:
            raise InputError(f"while {name} was loaded, {explain(lost)}. Run it again.") from None
    if not found.orders:
        raise InputError("no scenario fits: {}: {}. Choose others.".format(*next(iter(found.unfit.items()))))
    return found


def _beside(file: Path) -> Path | None:
    return next(filter(Path.is_file, map(file.with_suffix, SUFFIXES)), None)


def _argument(checkpoint: Path, manifests: Path) -> str:
    """What names it as a policy, to pytest and `hil fly` too. Its own manifest comes before the shared one."""
    shared = _beside(checkpoint.with_name(_SHARED_MANIFEST))
    if not shared or _beside(checkpoint) or MANIFEST_KEY.encode() in checkpoint.read_bytes():
        return shown(checkpoint)
    written = {"extends": os.path.abspath(shared), "model": os.path.abspath(checkpoint)}
    file = manifests / fingerprint(written)[:8] / f"{checkpoint.stem}.yaml"
    file.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(file, json.dumps(written, indent=1, ensure_ascii=False).encode())
    return shown(file)


def _by_number(file: Path) -> list[str | int]:
    return [int(part) if i % 2 else part for i, part in enumerate(re.split(r"([0-9]+)", file.name))]


def checkpoints(harness: Harness, cases: Sequence[Case], folder: Path, manifests: Path) -> list[Entrant]:
    """Every one in the folder. Those that are not broken all fly the same scenarios."""
    files = sorted((file for file in folder.glob("[!.]*") if file.suffix.lower() in _MODELS), key=_by_number)
    if not files:
        raise InputError(f"there are no .onnx or .pt2 files in {shown(folder)}. Name the folder of the checkpoints.")
    found = []
    for file in files:
        try:
            options = replace(harness.options, policy=_argument(file, manifests))
            found.append(entrant(harness, cases, file.name, options))
        except (InputError, RuntimeError, OSError) as error:
            found.append(Entrant(file.name, harness.options, broken=str(error)))
    left_out = Counter(frozenset(each.unfit) for each in found if not each.broken)
    if not left_out:
        raise InputError("\n".join(["no checkpoint can fly:", *dict.fromkeys(each.broken for each in found)]))
    usual = left_out.most_common(1)[0][0]
    odd = "it fits other scenarios than most of the checkpoints do. Rank it in a campaign of its own."
    return [
        each if each.broken or each.unfit.keys() == usual else Entrant(each.name, each.options, broken=odd)
        for each in found
    ]
