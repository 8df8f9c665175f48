# The paper gives no figures for its fan. This one blows from the side, at the rolled vehicle's underside.
fan: {position: [0, 2, 1.5], direction: [0, -1, 0], speed: 6 m/s}
vary:
  fan.position.x: {uniform: [-20 cm, 20 cm]}
  fan.position.y: {uniform: [2 m, 4 m]}
expect:
  position_rms: {max: 5 cm}
  attitude_rms: {max: 5 deg}
