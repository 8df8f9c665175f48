"""A fit's intervals as part of a scenario."""

from hil.identify.flight.fit import FlightFit
from hil.identify.flight.parameters import PATHS


def variation_text(fit: FlightFit) -> str:
    lines = ["# The 95 % intervals of a fit to recorded flights. A scenario takes them in with `extends`."]
    if inflow := fit.estimates.get("inflow"):  # most vehicle files leave it out, and only a given value can vary
        lines.append(f"actual: {{propeller: {{inflow: {inflow.value:.5g}}}}}")
    varied = [
        f"  actual.{PATHS[name]}: {{uniform: [{found.low:.5g}, {found.high:.5g}]}}"
        for name, found in fit.estimates.items()
        if name in PATHS
    ]
    return "\n".join([*lines, "vary:" if varied else "vary: {}", *varied, ""])
