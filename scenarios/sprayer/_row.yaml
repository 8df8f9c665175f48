# Down a row of crops, across to the next, and to a stop.
vehicle: sprayer
duration: 14 s
settle: 2 s
trials: 64
# The shipped policy controls attitude under the baseline's own position loop. It comes within 1 % of the
# baseline here, and so fails vs_baseline in most of these. To see that: --policy=fixtures/policies/sprayer.onnx
policy: indi
baseline: pid
setpoint:
  - {at: 0 s, position: [0, 0, 3]}
  - {at: 2 s, over: 6 s, position: [8, 0, 3]}
  - {at: 8 s, over: 4 s, position: [8, 3, 3]}
expect:
  position_rms: {max: 15 cm, vs_baseline: 1}
  position_max: {max: 30 cm}
