# The simulator in lockstep with ArduCopter's desktop build, which is started anew for each trial. See docs/autopilots.md.
firmware:
  kind: ardupilot
  command: [$HIL_ARDUPILOT]   # the path of arducopter
  position: mocap             # or gps
trials: 10                    # at most, because each is a whole flight of the firmware
