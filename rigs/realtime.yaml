# The simulator on the wall clock, with `hil computer` behind a pseudo-serial port whose speed is modelled.
clock: wall
rate: 1 kHz
computer:
  port: auto
  baud: 921600
wire_trials: 1     # the timing of these is graded, and then given to the batch
