# The simulator in lockstep with PX4's desktop build, which is started anew for each trial. See docs/autopilots.md.
firmware:
  kind: px4
  command: [$HIL_PX4]   # the path of bin/px4
  position: mocap       # or gps
trials: 10              # at most, because each is a whole flight of the firmware
