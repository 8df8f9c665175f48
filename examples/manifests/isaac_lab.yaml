# A policy from Isaac Lab's direct quadcopter environment.
vehicles: crazyflie
rate: 50 Hz          # steps of 10 ms, with a decimation of 2
inputs:
  - {signal: velocity, frame: body}
  - {signal: rates}
  - {signal: gravity}
  - {signal: position_error, frame: body, sign: -1}
outputs:             # the environment applies this wrench at once; here it goes through the rotors and their lag
  - {command: thrust, clip: 1, scale: 0.95, offset: 0.95, per: weight}   # each is half of thrust_to_weight
  - {command: torque, clip: 1, scale: 0.01 N m}                          # moment_scale
