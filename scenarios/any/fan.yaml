extends: _hover.yaml
name: A fan switched on beside the vehicle
fan: {position: [0, 1 m + 2 span, 1 m + 2 span], direction: [0, -1, 0], speed: 0.6 downwash, diameter: 30 cm + 0.3 span}
events:
  - {at: 3 s, fan: on}
expect:
  position_rms: {max: 20 cm + 0.1 span, vs_baseline: 1}
  attitude_rms: {max: 15 deg}
