extends: _hover.yaml
name: The policy takes over from the baseline, on the move
settle: none   # graded from the switch
setpoint:
  - {at: 0 s, position: [0, 0, 1 m + 2 span]}
  - {at: 2 s, over: 4 s, position: [1 m + 1 span, 0, 1 m + 2 span]}
events:
  - {at: 4 s, engage: policy}
expect:
  position_max: {max: 40 cm + 0.2 span}
