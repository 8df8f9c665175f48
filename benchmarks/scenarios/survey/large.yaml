extends: small.yaml
duration: 120 s
trials: 1000
setpoint:
  - {at: 0 s, position: [0, 0, 8], path: {shape: circle, radius: 2 m, period: 8 s, laps: 14}}
