extends: _hover.yaml
name: A tenth of the vehicle's mass, attached off centre in flight
events:
  - {at: 3 s, attach: {mass: 0.1 vehicle_mass, offset: [0.1 span, 0, -0.1 span]}}
vary:
  events.0.attach.offset.x: {uniform: [-0.1 span, 0.1 span]}
  events.0.attach.offset.y: {uniform: [-0.1 span, 0.1 span]}
expect:
  position_rms: {max: 20 cm + 0.1 span, vs_baseline: 1}
