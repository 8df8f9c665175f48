"""An order with its files, for a machine that shares no disk with this one."""

import io
import os
import pickle
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from hil.campaign.orders import Order
from hil.control.policy import Controller, Learned
from hil.spec.cases import Case
from hil.spec.usercode import UserCode


class Delivered(NamedTuple):
    order: Order
    cwd: Path  # the copy of the folder that the campaign was started in


def _from_folder(code: UserCode) -> UserCode:
    """Named relative to its folder, as only then does the name move with it."""
    target = f"{code.file.resolve()}:{code.name}" if code.file else code.from_anywhere
    return code._replace(text=os.path.relpath(target, code.folder))


def _movable_controller(controller: Controller) -> Controller:
    if isinstance(controller, Learned) and isinstance(controller.model, UserCode):
        return replace(controller, model=_from_folder(controller.model))
    return controller


def _movable_case(case: Case) -> Case:
    expect = {
        name: entry.model_copy(update={"metric": _from_folder(case.own_code(name)).text}) if entry.own else entry
        for name, entry in case.scenario.expect.items()
    }
    return replace(case, scenario=case.scenario.model_copy(update={"expect": expect}))


class _Packer(pickle.Pickler):
    def persistent_id(self, value: Any) -> str | None:
        return Path(*Path(os.path.abspath(value)).parts[1:]).as_posix() if isinstance(value, Path) else None


def pack(order: Order) -> bytes:
    match = order.match
    policy, baseline = map(_movable_controller, (match.policy, match.baseline))
    match = replace(match, case=_movable_case(match.case), policy=policy, baseline=baseline)
    folders = [match.case.own_code(name).folder for name, entry in match.case.scenario.expect.items() if entry.own]
    models = (controller.model for controller in (policy, baseline) if isinstance(controller, Learned))
    folders += [Path.cwd(), *(model.folder for model in models if isinstance(model, UserCode))]
    contents = [(file, file.read_bytes()) for file in order.files]
    _Packer(stream := io.BytesIO()).dump((Delivered(order._replace(match=match), Path.cwd()), folders, contents))
    return stream.getvalue()


def unpack(parcel: bytes, root: Path) -> Delivered:
    """Every path in it leads below `root`, where the files lie as they did on the sender's disk."""

    class Unpacker(pickle.Unpickler):
        def persistent_load(self, path: str) -> Path:
            return root / path

    delivered, folders, contents = Unpacker(io.BytesIO(parcel)).load()
    for folder in (*folders, *(file.parent for file, _ in contents)):
        folder.mkdir(parents=True, exist_ok=True)
    for file, content in contents:
        if not file.exists():  # another order brought it, and may be flying it
            file.write_bytes(content)
    return delivered
