name: The benchmark's flight
vehicle: x500
duration: 10 s
settle: 3 s
policy: indi
baseline: pid
setpoint:
  - {at: 0 s, position: [0, 0, 1.5]}
expect:
  position_rms: {max: 20 cm, vs_baseline: 10}   # loose: the comparison is here to be timed
  attitude_rms: {max: 10 deg}
