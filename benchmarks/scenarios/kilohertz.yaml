# The setpoint never rests, so every tick carries every message that it can.
vehicle: kilohertz
duration: 30 s
setpoint:
  - {at: 0 s, position: [0, 0, 2]}
  - {at: 0.5 s, path: {shape: figure_eight, radius: 1 m, period: 10 s, laps: 100, ramp: 2 s}}
expect:
  position_rms: {max: 20 cm}
