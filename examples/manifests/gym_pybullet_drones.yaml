# A policy from gym-pybullet-drones' HoverAviary, with ObservationType.KIN and ActionType.RPM, on the cf2x.
vehicles: crazyflie
rate: 30 Hz          # ctrl_freq
history_start: zeros
inputs:
  - {signal: position_error, offset: [0, 0, 1]}   # it sees a position, and has learnt to hover at TARGET_POS
  - {signal: attitude, as: euler}
  - {signal: velocity}
  - {signal: rates, frame: world}                 # as PyBullet gives them
  - {signal: previous_action, history: 15}        # ctrl_freq // 2
outputs:             # HOVER_RPM ± 5 %
  - {command: rotor_speed, clip: 1, scale: 723.4215 rpm, offset: 14468.429 rpm}
