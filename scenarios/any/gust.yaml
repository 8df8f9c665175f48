extends: _hover.yaml
name: A gust from the side and below
events:
  - {at: 3 s, gust: {speed: 1 downwash, direction: [1, 0, 0.3], duration: 2 s}}
vary:
  events.0.gust.direction.y: {uniform: [-1, 1]}
expect:
  position_rms: {vs_baseline: 1}
  position_max: {max: 40 cm + 0.2 span}
