"""Users' names, made safe to show and to name files after."""

import hashlib
import re
from typing import Any

# Controls other than tab and newline, marks that reorder text or end a line, and what XML and UTF-8 cannot hold.
_UNSHOWABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def visible(text: str) -> str:
    return _UNSHOWABLE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def one_line(text: str) -> str:
    return " ".join(text.split())


def shortened(text: str, length: int) -> str:
    """From the middle, since names that are alike differ at either end."""
    text = one_line(text)
    return text if len(text) <= length else f"{text[: length // 2 - 1]}…{text[-(length // 2) :]}"


def showable(tree: Any) -> Any:
    """A record in which every text and key is `visible`."""
    if isinstance(tree, dict):
        return {visible(key): showable(value) for key, value in tree.items()}
    if isinstance(tree, list | tuple):
        return [showable(value) for value in tree]
    return visible(tree) if isinstance(tree, str) else tree


def overview(run: dict[str, Any]) -> Any:
    """`showable`, without the trials one by one, of which there may be millions."""
    return showable({**run, "scenarios": [{**scenario, "per_trial": None} for scenario in run["scenarios"]]})


def file_stem(scenario_id: str) -> str:
    """Different for different ids, also where letter case counts for nothing."""
    if re.fullmatch(r"[a-z0-9_/]{1,80}", scenario_id):
        return f"scenario-{scenario_id.replace('/', '-')}"
    digest = hashlib.sha256(scenario_id.encode(errors="backslashreplace")).hexdigest()[:8]
    return f"scenario-{re.sub(r'[^A-Za-z0-9_]+', '-', scenario_id)[:60]}.{digest}"
