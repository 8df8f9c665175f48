"""What a run holds besides its scenarios and fits."""

from hil.report.explored import envelope_lines, search_lines
from hil.report.summary import Entry


def failures(run: Entry) -> list[Entry]:
    """Bad input, failed Python tests and what a search found, each as a verdict and a message."""
    finds = ("\n".join(search_lines(search)) for search in run["searches"] if search["find"])
    return [*run["errors"], *({"verdict": "fail", "message": message} for message in finds)]


def explored(run: Entry) -> list[str]:
    """What the envelopes show, and the searches that found nothing."""
    lines = [line for envelope in run["envelopes"] for line in envelope_lines(envelope)]
    return lines + [line for search in run["searches"] if not search["find"] for line in search_lines(search)]
