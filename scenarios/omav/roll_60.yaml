extends: _pose_hold.yaml
name: Hover at 60° roll
setpoint:
  - {at: 0 s, position: [0, 0, 1.5], roll: 60 deg}
