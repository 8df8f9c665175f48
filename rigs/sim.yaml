# The simulator in lockstep with `hil computer`, a second process behind a pseudo-serial port.
computer:
  port: auto       # a pseudo-terminal, or loopback TCP where there is none
wire_trials: 1     # how many of each scenario's trials also fly over the wire
timeout: 10 s      # a controller that takes longer than this over one tick has hung
