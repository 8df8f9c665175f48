"""Finds a controller by name, and reads its manifest."""

import hashlib
import inspect
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from hil import __version__
from hil.control import networks
from hil.control.gains import gains_of
from hil.control.nominal import Nominal
from hil.spec import document
from hil.spec.document import Section
from hil.spec.errors import InputError, Place, shown, suggestion
from hil.spec.lookup import SUFFIXES, files_in, only_one
from hil.spec.manifest import Level, Manifest
from hil.spec.model import validate
from hil.spec.sources import files_hash, sources_hash, sources_of
from hil.spec.usercode import UserCode, describe, names_code
from hil.spec.vehicle import LAWS, Vehicle

MODELS = (".onnx", ".pt2")
TRAINING_KEY = "hil_training"
MANIFEST_KEY = "hil_manifest"  # in an ONNX file's metadata


@dataclass(frozen=True)
class BuiltIn:
    name: str
    sha256: str
    takes: Level = "pose"
    lookaheads: tuple[float, ...] = ()

    @property
    def argument(self) -> str:
        return self.name


@dataclass(frozen=True)
class Learned:
    name: str
    sha256: str
    behaviour: str  # a hash that no edit changes unless it can change the flights
    argument: str  # names it from any folder
    model: Path | UserCode
    weights: str  # the hash of the model alone
    manifest: Manifest
    written: Section

    @property
    def takes(self) -> Level:
        return self.manifest.takes

    @property
    def rate(self) -> float:
        return self.manifest.rate

    @property
    def lookaheads(self) -> Sequence[float]:
        return self.manifest.lookaheads

    def files(self) -> list[Path]:
        """The model's file, and then those that it is known to load."""
        if isinstance(self.model, UserCode):
            return sources_of(self.model.file.resolve() if self.model.file else _source_of(self.model).file)
        return networks.weight_files(self.model)

    def check_unchanged(self) -> None:
        """Otherwise the record would give one policy's hash to another's flights."""
        if files_hash(files := self.files()) != self.weights:
            changed = shown(files[0]) + ", or a file that it loads," * (len(files) > 1)
            raise InputError(f"{changed} changed during the run. Run again on a copy that stays as it is.")

    def exported(self) -> networks.Exported:
        assert isinstance(self.model, Path)
        self.check_unchanged()
        if self.model.suffix.lower() == ".onnx":
            return networks.load_onnx(self.model, self.weights, self.manifest, self.written)
        return networks.load_torch(self.model, self.weights)

    def network(self, count: int) -> networks.Network:
        if isinstance(self.model, UserCode):
            self.check_unchanged()
            return networks.python_network(self.model, count)
        return networks.ExportedNetwork(self.exported(), count)


@dataclass(frozen=True)
class Onboard:
    """Runs only at the far end of the wire, so no batch can fly it and no replay can check it."""

    name: str
    sha256: str
    kind: Literal["onboard", "firmware"]
    rate: float
    takes: Level = "pose"
    lookaheads: tuple[float, ...] = ()

    @property
    def argument(self) -> str:
        return self.name


Controller = BuiltIn | Learned | Onboard


def is_built_in(name: str, vehicle: Vehicle) -> bool:
    return name in LAWS or name in vehicle.controllers


def rate_of(controller: Controller, vehicle: Vehicle) -> float:
    return float(vehicle.control_rate if isinstance(controller, BuiltIn) else controller.rate)


def find_controller(name: str, vehicle: Vehicle, named_at: Place | None = None) -> Controller:
    """Runs the user's code if `name` is `module:factory`. Relative paths start at the file that names them."""
    if is_built_in(name, vehicle):
        tuned = gains_of(name, Nominal(vehicle, vehicle.control_rate))
        return BuiltIn(name, hashlib.sha256(f"{__version__} {tuned}".encode()).hexdigest())
    folder = named_at.file.parent.absolute() if named_at else Path.cwd()
    if names_code(name):
        return _from_code(UserCode(name, folder, named_at))
    file = folder / Path(name).expanduser()
    if not file.suffix:
        stored = files_in("fixtures/policies", folder, MODELS)
        if name.lower() not in stored:
            known = suggestion(name, {*LAWS, *vehicle.controllers, *stored})
            raise InputError(
                f"there is no controller '{name}'. {known} Or give a policy file, or module:factory.", named_at
            )
        file = only_one(stored[name.lower()], "policy", named_at)
    if file.suffix.lower() in SUFFIXES:
        written = document.load(file, named_at)
        if not isinstance(written.get("model"), str):
            raise InputError(
                "'model' is missing. Name the .onnx file, the .pt2 file or the module:factory.", Place(file)
            )
        place = written.places["model"]
        text, folder = written["model"], place.file.parent
        model = UserCode(text, folder, place) if names_code(text) else _model_file(folder / text, place)
        return _learned(file.stem, str(file), model, written)
    _model_file(file, named_at)
    return _learned(file.stem, str(file), file, _manifest_beside(file, named_at))


@contextmanager
def loading(what: str, remedy: str, place: Place | None) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (Exception, SystemExit) as error:
        message, culprit = describe(error)
        raise InputError(
            f"{what} ({message}). {remedy}", place if isinstance(error, ImportError) else culprit or place
        ) from None


def _model_file(file: Path, named_at: Place | None) -> Path:
    if not file.is_file():
        raise InputError(f"there is no file {shown(file)}. Check the path.", named_at)
    if file.suffix.lower() not in MODELS:
        remedy = f"Name its factory, as {shown(file)}:NAME." if file.suffix == ".py" else "Export it to .onnx or .pt2."
        raise InputError(f"{shown(file)} is not a kind of policy that hil reads. {remedy}", named_at)
    if file.suffix.lower() == ".onnx":
        with loading("onnxruntime could not be loaded", "Install it again.", named_at):
            networks.onnx_metadata(file, named_at)
    return file


def _manifest_beside(file: Path, named_at: Place | None) -> Section:
    for beside in map(file.with_suffix, SUFFIXES):
        if beside.is_file():
            return document.load(beside)
    if file.suffix.lower() == ".onnx":
        metadata = networks.onnx_metadata(file, named_at)
        if MANIFEST_KEY in metadata:
            return document.parse(metadata[MANIFEST_KEY], file)
    raise InputError(
        f"{shown(file)} has no manifest. Describe its inputs and outputs in {shown(file.with_suffix('.yaml'))}.",
        named_at,
    )


def _source_of(code: UserCode) -> Place:
    file = getattr(code.module(), "__file__", None)
    if not file:
        raise InputError(f"{code.text} is not in a Python file. Name a factory of your own.", code.named_at)
    factory = code.load()
    with suppress(TypeError, OSError):  # only functions and classes have a line
        if inspect.getmodule(factory) is code.module():
            return Place(Path(file), inspect.getsourcelines(factory)[1])
    return Place(Path(file))


def _from_code(code: UserCode) -> Learned:
    factory, place = code.load(), _source_of(code)
    with loading(f"{code.name}() failed", "Fix it: called with no arguments, it must return the policy.", place):
        manifest = getattr(factory, "manifest", None) or getattr(factory(), "manifest", None)
    if isinstance(manifest, Mapping):
        written = document.from_python(manifest, place)
    elif isinstance(manifest, str | Path):
        written = document.load(place.file.parent / manifest, place)
    elif manifest is None:
        written = _manifest_beside(place.file, place)
    else:
        raise InputError(f"{code.name}.manifest is a {type(manifest).__name__}. Give a dict, or a file name.", place)
    return _learned(code.name, code.from_anywhere, code, written)


def _learned(name: str, argument: str, model: Path | UserCode, written: Section) -> Learned:
    manifest = validate(Manifest, written)
    # One file may hold several factories, so the name is part of what identifies one.
    file, factory = (_source_of(model).file, model.name) if isinstance(model, UserCode) else (model, "")
    weights = sources_hash(file) if factory else networks.weights_hash(file)
    # For code, examples are all that can pin down the weights that it loads.
    idle = {"model", "name", "vehicles", *["examples"] * (not factory)}
    sha256, behaviour = (
        hashlib.sha256((weights + factory + described).encode()).hexdigest()
        for described in (
            manifest.model_dump_json(exclude={"model"}, exclude_unset=True),
            manifest.model_dump_json(exclude=idle, exclude_defaults=True),
        )
    )
    return Learned(manifest.name or name, sha256, behaviour, argument, model, weights, manifest, written)
