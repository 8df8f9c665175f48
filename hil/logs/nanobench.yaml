# The NanoBench data set (github.com/syediu/nanobench-iros2026): a Crazyflie 2.1 under Vicon.
world: z_up
body: flu
reference: motion capture
time: {columns: t, unit: s}
position: {columns: [px, py, pz], unit: m}
velocity: {columns: [vx, vy, vz], unit: m/s}
attitude: {columns: [qx, qy, qz, qw], form: xyzw}
rates: {columns: [imu_gyro_x, imu_gyro_y, imu_gyro_z], unit: rad/s}
specific_force: {columns: [imu_acc_x, imu_acc_y, imu_acc_z], unit: g}
position_setpoint: {columns: [sp_ctrltarget_x, sp_ctrltarget_y, sp_ctrltarget_z], unit: m}
# The Crazyflie counts pitch nose up.
attitude_setpoint: {columns: [pid_controller_roll, -pid_controller_pitch, pid_controller_yaw], form: euler, unit: deg}
motor_command: {columns: [motor_motor_m1, motor_motor_m2, motor_motor_m3, motor_motor_m4], range: [0, 65535]}
voltage: {columns: pwr_pm_vbat, unit: V}
