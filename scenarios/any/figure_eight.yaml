extends: _hover.yaml
name: Two laps of a figure of eight
duration: 16 s
setpoint:
  - {at: 0 s, position: [0, 0, 1 m + 2 span]}
  - {at: 2 s, path: {shape: figure_eight, radius: 70 cm + 0.5 span, period: 6 s, laps: 2, ramp: 2 s}}
expect:
  position_rms: {max: 20 cm + 0.1 span, vs_baseline: 1}
