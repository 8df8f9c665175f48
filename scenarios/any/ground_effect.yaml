extends: _hover.yaml
name: Down into ground effect, and hold there
setpoint:
  - {at: 0 s, position: [0, 0, 1 stance + 50 cm + 2 rotor_radius]}
  - {at: 2 s, over: 2 s, position: [0, 0, 1 stance + 4 cm + 0.5 rotor_radius]}
