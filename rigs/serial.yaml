# The simulator on the wall clock, with your board on a cable. Start `hil computer` on it first.
clock: wall
computer:
  port: $HIL_SERIAL   # or write it here: /dev/ttyUSB0, usb:0403:6001, tcp:HOST:PORT, udp:HOST:PORT
  baud: 921600
wire_trials: 1
trials: 16            # if only the board has the policy, every trial takes its real time
