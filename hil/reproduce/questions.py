"""The claims that only training can check, as (source, claim). Listing them needs no torch."""

from hil.reproduce.findings import Finding

EARLY_HOVER = ("OMAV Fig. 4", "It hovers within 56 M steps, and improves after that")
SMOOTHER = ("OMAV 4.1", "More weight on the actuation loss smooths the commands")
TIMID = ("OMAV 4.1", "Too much weight makes the policy timid")
GUSTS = ("OMAV 4.2", "Fast disturbances at each rotor in training would help in wind")
IMPROVES = ("Sprayer Fig. 12", "Recovery improves with training")
SHAPED = ("Sprayer 2.2.2", "The shaped reward leaves less offset than the squared one")
PRINTED = ("Sprayer Table 3", "Algorithm 1 learns as printed, with a discount of 0.1")

_BY_PAPER = {"omav": (EARLY_HOVER, SMOOTHER, TIMID, GUSTS), "sprayer": (IMPROVES, SHAPED, PRINTED)}


def not_run(paper: str) -> list[Finding]:
    return [Finding(*question, "Add --train", "not run") for question in _BY_PAPER[paper]]
