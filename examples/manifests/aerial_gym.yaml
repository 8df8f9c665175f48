# A policy from Aerial Gym's position_setpoint_task_sim2real_px4, which commands the thrust of each of an X500's rotors.
# For position_setpoint_task_sim2real_end_to_end, write `scale: 0.5 N, offset: 0.7 N` and remove the outputs' `order`.
vehicles: x500
rate: 100 Hz
inputs:
  - {signal: position_error, sign: -1}
  - {signal: attitude, as: matrix_rows, order: [0, 1, 2, 3, 4, 5]}
  - {signal: velocity}
  - {signal: rates}
outputs:             # from action_limit_min to action_limit_max: front right, rear left, front left, rear right
  - {command: rotor_thrust, clip: 1, scale: 4 N, offset: 4 N, order: [0, 2, 3, 1]}
