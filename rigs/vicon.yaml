# A real vehicle in a motion-capture room. As shipped, an emulator stands in for room and vehicle.
vicon:
  address: emulator     # a real one: HOST or HOST:801, with the vehicle's computer below
  vehicle: omav
  bounds: {low: [-2.5, -2.5, 0], high: [2.5, 2.5, 3]}   # well inside the nets
  fan: true
  limits: {tilt: 75 deg, speed: 3 m/s, throttle: 95 %, pose_age: 250 ms}
  scenarios: [omav/roll_60_offset_mass]                 # without this, all that the room can do
# computer: {port: "udp:192.0.2.7:14600"}
trials: 10              # for each of policy and baseline: the fewest that can be compared
longest_stall: 100 ms
