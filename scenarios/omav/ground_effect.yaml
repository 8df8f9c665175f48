extends: _pose_hold.yaml
name: Hover with the feet 8 cm above the ground
setpoint:
  - {at: 0 s, position: [0, 0, 30 cm]}
