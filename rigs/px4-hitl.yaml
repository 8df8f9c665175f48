# The simulator on the wall clock, with a PX4 board in HITL mode on a cable. TAKE THE PROPELLERS OFF. See docs/autopilots.md.
firmware:
  kind: px4-hitl
  address: $HIL_PX4_PORT   # or write it here: /dev/ttyACM0, usb:VENDOR:PRODUCT, udp:HOST:PORT
  baud: 921600
  position: mocap          # or gps
rate: 250 Hz
trials: 10                 # at most, because each takes its real time
