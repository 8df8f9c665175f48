name: Circle a mast with a camera, in rough air
vehicle: octo
duration: 10 s
settle: 2 s
trials: 64
setpoint:
  - {at: 0 s, position: [0, 0, 8], path: {shape: circle, radius: 2 m, period: 8 s, laps: 1}}
payload: {mass: 700 g, offset: [5 cm, 0, -15 cm]}
wind: {speed: 4 m/s, direction: [1, 1, 0], turbulence: moderate}
vary:
  payload.mass: {uniform: [400 g, 1 kg]}
expect:
  position_rms: {max: 30 cm}
