extends: _attitude.yaml
name: Holding level with ±1° of noise on every angle
duration: 10 s
settle: 2 s
setpoint:
  - {at: 0 s, position: [0, 0, 10]}
actual:
  sensors: {ahrs: {noise: 1 deg}}
expect:
  attitude_max: {max: 1 deg}
  attitude_rms: {max: 0.5 deg, vs_baseline: 1.2}
