vehicle: x500
duration: 1 s
setpoint:
  - {at: 0 s, position: [0, 0, 7], yaw: 0 deg}
vary:
  setpoint.0.position.x: {uniform: [-5, 5]}
  setpoint.0.position.y: {uniform: [-5, 5]}
  setpoint.0.position.z: {uniform: [2, 12]}
  setpoint.0.yaw: {uniform: [-1 rad, 1 rad]}
expect:
  z_max: {max: 50 cm}
