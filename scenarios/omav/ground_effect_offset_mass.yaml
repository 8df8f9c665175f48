extends: [ground_effect.yaml, _offset_mass.yaml]
name: Hover near the ground with 500 g on one leg
setpoint:   # higher, or the PD would sink onto its feet and the ground would fly for it
  - {at: 0 s, position: [0, 0, 42 cm]}
