model: raptor.py:Raptor
name: raptor
vehicles: any        # with four rotors: front right, rear right, rear left, front left
rate: 100 Hz
inputs:              # it has no yaw target, so the world is turned to the setpoint's heading
  - {signal: position_error, frame: setpoint_heading, clip: 0.5 m}
  - {signal: attitude, frame: setpoint_heading, as: matrix_rows}
  - {signal: velocity_error, frame: setpoint_heading}
  - {signal: rates}
  - {signal: previous_action}
outputs:
  - {command: throttle, clip: 1, scale: 0.5, offset: 0.5}
examples:            # level and at rest, twice: the second answer differs by the memory
  - input: [0, 0, 0,  1, 0, 0, 0, 1, 0, 0, 0, 1,  0, 0, 0,  0, 0, 0,  0, 0, 0, 0]
    output: [0.0429, 0.1015, 0.1093, 0.0125]
  - input: [0, 0, 0,  1, 0, 0, 0, 1, 0, 0, 0, 1,  0, 0, 0,  0, 0, 0,  0, 0, 0, 0]
    output: [0.0121, 0.0615, 0.0675, 0.0199]
