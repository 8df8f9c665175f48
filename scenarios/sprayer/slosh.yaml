extends: _row.yaml
name: A row with the liquid free to slosh in a bare tank
tank: {fill: 50 %, slosh: true}
vary:
  tank.fill: {uniform: [25 %, 75 %]}
expect:
  tilt_max: {max: 6 deg}
