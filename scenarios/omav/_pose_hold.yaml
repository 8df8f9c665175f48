# The OMAV paper's experiments: hold a pose, against its model-based PD.
vehicle: omav
duration: 10 s
settle: 2 s
trials: 64
baseline: pd
setpoint:
  - {at: 0 s, position: [0, 0, 1.5]}
expect:
  position_rms: {max: 3 cm, vs_baseline: 0.5}
  attitude_rms: {max: 2 deg, vs_baseline: 0.5}
