# A network for PX4's mc_nn_control module, with its default parameters.
vehicles: any        # with four rotors: front right, rear right, rear left, front left
rate: 400 Hz         # it runs on each gyro update: give your IMU_GYRO_RATEMAX
inputs:              # the module turns NED and FRD into ENU and FLU, and ignores the setpoint's yaw
  - {signal: position_error, sign: -1}
  - {signal: attitude, as: matrix_rows, order: [0, 1, 2, 3, 4, 5]}
  - {signal: velocity}
  - {signal: rates}
outputs:
  # A rotor is asked for action + 1 newtons, if MC_NN_THRST_COEF is true of it: k = 1.2e-5 N per (turn/s)².
  # If the vehicle file has another coefficient, scale and offset are both 4π² × thrust_coefficient / k.
  - command: rotor_thrust
    clip: [-0.996667, 0.613333]   # k × (rpm / 60)² - 1 at MC_NN_MIN_RPM and MC_NN_MAX_RPM, but within ±1
    scale: 1 N
    offset: 1 N
    order: [0, 2, 3, 1]           # PX4 counts front right, rear left, front left, rear right
