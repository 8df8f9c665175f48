extends: _attitude.yaml
name: A 10° step in roll
# The shipped policy has no integrator, and misses these limits in a few trials with uneven rotors.
policy: indi
duration: 3 s
settle: 1 s
for_each:
  tank.fill: [0 %, 50 %, 100 %]
setpoint:
  - {at: 0 s, position: [0, 0, 10]}
  - {at: 1 s, roll: 10 deg}
expect:
  overshoot: {max: 5 %}
  rise_time: {max: 0.4 s}
  settling_time: {max: 0.6 s}
  roll_steady: {max: 0.57 deg}
