extends: _hover.yaml
name: Take off from rest, motors stopped
duration: 8 s
settle: 0 s
initial: {on_ground: true}
setpoint:
  - {at: 0 s, position: [0, 0, 1 stance + 5 cm]}
  - {at: 0.01 s, over: 3 s, position: [0, 0, 1 m + 2 span]}
expect:
  position_rms: {max: 20 cm + 0.1 span}
  tilt_max: {max: 30 deg}
