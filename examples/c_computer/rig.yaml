# From the top of the checkout:
#   make -C examples/c_computer
#   pytest scenarios/any/hover.yaml --rig=examples/c_computer/rig.yaml
name: c_computer
computer:
  command: [examples/c_computer/build/flight_computer, "{port}"]
  policy: onboard   # the program is the candidate, so every trial crosses the wire
