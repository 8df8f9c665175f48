extends: _attitude.yaml
name: Recovery from any attitude, inverted included
duration: 10 s
trials: 100
setpoint:
  - {at: 0 s, position: [0, 0, 100]}
initial: {attitude: random}
bounds: {distance: 90 m}
vary:
  tank.fill: {uniform: [0 %, 100 %]}
  initial.rates.x: {uniform: [-1 rad/s, 1 rad/s]}
  initial.rates.y: {uniform: [-1 rad/s, 1 rad/s]}
  initial.rates.z: {uniform: [-1 rad/s, 1 rad/s]}
expect:
  attitude_recovery_time: {within: 1 deg, max: 8 s}
  attitude_rms: {vs_baseline: 1.2}
