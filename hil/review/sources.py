"""The files named for one side, as flights: each log with the motion capture that stands beside it."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

from hil.logs.alignment import with_truth
from hil.logs.log import Log
from hil.logs.reading import read_log
from hil.review.flights import Source
from hil.spec.errors import InputError, Place, shown
from hil.spec.model import fingerprint


def _is_capture(log: Log) -> bool:
    return log.flight.reference != "estimate" and not any(name.endswith("_setpoint") for name in log.flight.channels)


def _sha256(log: Log) -> str:
    with log.file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def read_sources(files: Sequence[Path], mapping: Path | None, body: str | None) -> list[Source]:
    """A capture belongs to the log before it. Where there is one log, the order does not matter."""
    read = [read_log(file, mapping, body) for file in files]
    logs = [log for log in read if not _is_capture(log)]
    if not logs:
        return [Source(log, _sha256(log)) for log in read]
    sources: list[Source] = []
    for log in sorted(read, key=_is_capture) if len(logs) == 1 else read:
        if not _is_capture(log):
            sources.append(Source(log, _sha256(log)))
        elif not sources or sources[-1].capture:
            raise InputError("name each motion-capture file right after its own log.", Place(log.file))
        elif len(log.bodies) > 1 and not body:
            names = ", ".join(list(log.bodies)[:20])
            raise InputError(f"say with --body which of these is the vehicle: {names}.", Place(log.file))
        else:
            aligned, alignment = with_truth(sources[-1].log, log)
            sources[-1] = Source(aligned, sources[-1].sha256, log, alignment)
    return sources


def refuse_repeats(sources: Sequence[Source]) -> None:
    """Copies of one flight would pass for evidence of many."""
    seen: dict[str, Path] = {}
    for source in sources:
        if source.sha256 in seen:
            first = shown(seen[source.sha256])
            raise InputError(f"this is the same flight as {first}. Name each once.", Place(source.log.file))
        seen[source.sha256] = source.log.file


def identity(sources: Sequence[Source]) -> str:
    """Never the hash of a policy's file, so that no gate takes logs for evidence about one."""
    return fingerprint({"logs": sorted(source.sha256 for source in sources)})
