# These scenarios fly on --vehicle, or on the x500. Their sizes are in the vehicle's own units:
# span, stance, rotor_radius, vehicle_mass, weight and downwash (see docs/scenarios.md).
# The limits say what is fit to fly. vs_baseline says whether to prefer it to the baseline.
vehicle: any
duration: 10 s
settle: 3 s
trials: 64
setpoint:
  - {at: 0 s, position: [0, 0, 1 m + 2 span]}
bounds: {distance: 2 m + 2 span}
expect:
  position_rms: {max: 10 cm + 0.1 span, vs_baseline: 1.2}
  attitude_rms: {max: 10 deg}
