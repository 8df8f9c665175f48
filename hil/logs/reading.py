"""Any recorded flight, by what its file holds and not by its name."""

from pathlib import Path

from hil.logs.log import Log
from hil.spec.errors import InputError, Place, shown

_ULOG, _DATAFLASH, _PARQUET = b"ULog\x01\x12\x35", b"\xa3\x95\x80", b"PAR1"
_HEAD = 4096  # bytes
MAX_BYTES = 2 * 10**9  # each is read whole; text has a lower limit


def read_log(file: Path, mapping: Path | None = None, body: str | None = None) -> Log:
    """`mapping` is for a table, and `body` for a motion-capture export. Each parser is imported only if needed."""
    try:
        with file.open("rb") as stream:
            head = stream.read(_HEAD)
    except OSError as error:
        raise InputError(f"cannot read {shown(file)}: {error.strerror}. Check the path.") from None
    if not head:
        raise InputError("this file is empty.", Place(file))
    if file.stat().st_size > MAX_BYTES:
        raise InputError(f"larger than {MAX_BYTES // 10**9} GB. Cut out the flight that you need.", Place(file))
    if head.startswith(_ULOG):
        from hil.logs.ulog import read_ulog

        return read_ulog(file)
    if head.startswith(_DATAFLASH):
        from hil.logs.dataflash import read_dataflash

        return read_dataflash(file)
    if head[0] == 0 and head[8:9] in (b"\xfd", b"\xfe"):
        from hil.logs.tlog import read_tlog

        return read_tlog(file)
    from hil.logs import mapped, mocap, table

    if head.startswith(_PARQUET):
        return mapped.read_any(table.read_parquet(file), mapping)
    if b"\0" in head.rstrip(b"\0"):
        raise InputError(
            "this is no ULog, DataFlash log, tlog, Parquet file or UTF-8 text, or its start is lost.", Place(file)
        )
    text = table.read_text(file)
    if mocap.is_capture(text):
        return mocap.read_capture(file, text, body)
    return mapped.read_any(table.parse_table(file, text), mapping)
