extends: _hover.yaml
name: Land; the motors stop at touchdown
duration: 12 s
land: true
setpoint:
  - {at: 0 s, position: [0, 0, 1 m + 2 span]}
  - {at: 2 s, over: 4 s, position: [0, 0, 1 stance + 15 cm]}
  - {at: 6 s, over: 3 s, position: [0, 0, 1 stance + -20 cm]}   # aims through the ground, to be sure of it
expect:
  position_rms: none
  horizontal_max: {max: 20 cm + 0.1 span}
  touchdown_speed: {max: 0.6 m/s}
