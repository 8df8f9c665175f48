"""Well-formed messages with any contents, from pymavlink's definitions."""

import math

from pymavlink.dialects.v20 import common as mavlink

_KINDS = {kind.msgname: kind for kind in mavlink.mavlink_map.values()}
_FLOATS = (0.0, 1.0, -1.0, 0.5, 1e-30, 9e5, -3e38, math.nan, math.inf, -math.inf)


def _value(draw, kind):
    if kind in ("float", "double"):
        return draw.choice(_FLOATS) if draw.random() < 0.3 else draw.gauss(0, 1)
    bits = int("".join(filter(str.isdigit, kind)))
    low = 0 if kind.startswith("u") else -(2 ** (bits - 1))
    return draw.choice((0, 1, 2, low, low + 2**bits - 1, low + draw.getrandbits(bits)))


def wild_message(draw, called, **given):
    """Fields that it does not have may be given too."""
    kind, fields = _KINDS[called], {}
    lengths = dict(zip(kind.ordered_fieldnames, kind.array_lengths, strict=True))
    for name, of in zip(kind.fieldnames, kind.fieldtypes, strict=True):
        if of == "char":
            fields[name] = draw.randbytes(draw.choice((0, 3, lengths[name])))
        else:
            fields[name] = [_value(draw, of) for _ in range(lengths[name])] or _value(draw, of)
    return kind(*(given.get(name, value) for name, value in fields.items()))
