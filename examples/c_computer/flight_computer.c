/* A flight computer for the x500 in C: hil's wire protocol around a small position controller.
 * docs/protocol.md is the contract. Everything here is NED, FRD and SI, as on the wire. */
#include <fcntl.h>
#include <math.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <termios.h>
#include <time.h>
#include <unistd.h>

#include "common/mavlink.h"

#define SYSTEM 1
#define COMPONENT 1
#define RATE "100"
static const float DT = 0.01f, GRAVITY = 9.80665f;

/* From fixtures/vehicles/x500.yaml. Each rotor's signs are those of the torque that it gives. */
static const float MASS = 2.064f, ARM = 0.174f, THRUST_COEFFICIENT = 8.54858e-6f, TORQUE_RATIO = 0.016f;
static const float INERTIA[3] = {0.0239f, 0.0239f, 0.0440f};
static const float SIGNS[4][3] = {{-1, 1, 1}, {-1, -1, -1}, {1, -1, 1}, {1, 1, -1}};

static int port;
static struct {
    int armed, real_time, started, new_pose;
    mavlink_att_pos_mocap_t pose;
    mavlink_set_position_target_local_ned_t target;
    float yaw, position[3], velocity[3], integral[3];
} flight;

/* Replace this with your estimator and policy. */
static void control(const mavlink_hil_sensor_t *imu, float speeds[4]) {
    const mavlink_set_position_target_local_ned_t *t = &flight.target;
    const float seen[3] = {flight.pose.x, flight.pose.y, flight.pose.z}, gyro[3] = {imu->xgyro, imu->ygyro, imu->zgyro};
    const float wanted[3][3] = {{t->x, t->y, t->z}, {t->vx, t->vy, t->vz}, {t->afx, t->afy, t->afz}};
    float to_world[3][3], force_world[3], force_body[3];
    mavlink_quaternion_to_dcm(flight.pose.q, to_world);

    for (int i = 0; i < 3; i++) {
        const float down = i == 2 ? GRAVITY : 0.0f;
        if (!flight.started) flight.position[i] = seen[i];
        flight.velocity[i] += DT * (to_world[i][0] * imu->xacc + to_world[i][1] * imu->yacc + to_world[i][2] * imu->zacc + down);
        flight.position[i] += DT * flight.velocity[i];
        const float surprise = flight.new_pose ? seen[i] - flight.position[i] : 0.0f;
        flight.position[i] += 0.3f * surprise;
        flight.velocity[i] += 3.0f * surprise;

        const float miss = wanted[0][i] - flight.position[i];
        flight.integral[i] += DT * miss;
        const float pull = 9.0f * miss + 5.0f * (wanted[1][i] - flight.velocity[i]) + 5.0f * flight.integral[i];
        force_world[i] = MASS * (pull + wanted[2][i] - down);
    }
    flight.started = 1, flight.new_pose = 0;

    for (int i = 0; i < 3; i++)
        force_body[i] = to_world[0][i] * force_world[0] + to_world[1][i] * force_world[1] + to_world[2][i] * force_world[2];
    const float thrust = fmaxf(-force_body[2], 1.0f), yaw = atan2f(to_world[1][0], to_world[0][0]);
    const float turn[3] = {atan2f(force_body[1], thrust), atan2f(-force_body[0], thrust), remainderf(flight.yaw - yaw, 2 * M_PI)};
    const float stiffness[3] = {140, 140, 16}, damping[3] = {20, 20, 8}, lever[3] = {ARM, ARM, TORQUE_RATIO};
    for (int rotor = 0; rotor < 4; rotor++) {
        float share = thrust / 4;
        for (int i = 0; i < 3; i++)
            share += SIGNS[rotor][i] * INERTIA[i] * (stiffness[i] * turn[i] - damping[i] * gyro[i]) / (4 * lever[i]);
        speeds[rotor] = sqrtf(fmaxf(share, 0.0f) / THRUST_COEFFICIENT);
    }
}

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + 1e-9 * time.tv_nsec;
}

static void send_message(const mavlink_message_t *message) {
    uint8_t frame[MAVLINK_MAX_PACKET_LEN];
    if (write(port, frame, mavlink_msg_to_send_buffer(frame, message)) < 0) perror("write");
}

#define SEND(name, ...)                                                                           \
    do {                                                                                          \
        mavlink_message_t out;                                                                    \
        mavlink_msg_##name##_encode(SYSTEM, COMPONENT, &out, &(mavlink_##name##_t){__VA_ARGS__}); \
        send_message(&out);                                                                       \
    } while (0)

#define FACT(number, name, value)                                                        \
    SEND(param_ext_value, .param_id = name, .param_value = value, .param_index = number, \
         .param_count = 4, .param_type = MAV_PARAM_EXT_TYPE_CUSTOM)

static void say_what_runs(void) {
    FACT(0, "policy", "c_example");
    FACT(1, "policy_sha256", POLICY_SHA256);
    FACT(2, "vehicle", "x500");
    FACT(3, "rate", RATE);
}

static void obey(const mavlink_command_long_t *order) {
    uint8_t result = MAV_RESULT_ACCEPTED;
    if (order->command == MAV_CMD_COMPONENT_ARM_DISARM) {
        memset(&flight, 0, sizeof flight);
        flight.armed = order->param1 == 1, flight.real_time = order->param3 == 1;
        if (flight.armed) say_what_runs();
    } else if (order->command != MAV_CMD_DO_SET_MODE) {
        result = MAV_RESULT_UNSUPPORTED;
    } else if (order->param2 != 0) {
        result = MAV_RESULT_DENIED; /* there is no baseline here */
    }
    SEND(command_ack, .command = order->command, .result = result);
}

static void tick(const mavlink_hil_sensor_t *imu) {
    const double began = now();
    float speeds[4];
    control(imu, speeds);
    const float spent = now() - began;
    SEND(actuator_output_status, .time_usec = imu->time_usec, .active = 0xF,
         .actuator = {speeds[0], speeds[1], speeds[2], speeds[3]});
    if (flight.real_time) SEND(debug_vect, .name = "timing", .time_usec = imu->time_usec, .x = spent);
}

static void handle(const mavlink_message_t *message) {
    static uint8_t expected;
    mavlink_command_long_t order = {0};
    mavlink_hil_sensor_t imu;
    float q[4], roll, pitch;
    if (message->msgid == MAVLINK_MSG_ID_COMMAND_LONG) mavlink_msg_command_long_decode(message, &order);
    if (message->seq != expected && flight.armed && order.command != MAV_CMD_COMPONENT_ARM_DISARM)
        SEND(statustext, .severity = MAV_SEVERITY_ERROR, .text = "link: message lost");
    expected = message->seq + 1;

    switch (message->msgid) {
    case MAVLINK_MSG_ID_COMMAND_LONG:
        obey(&order);
        break;
    case MAVLINK_MSG_ID_PARAM_EXT_REQUEST_LIST:
        say_what_runs();
        break;
    case MAVLINK_MSG_ID_SET_POSITION_TARGET_LOCAL_NED:
        mavlink_msg_set_position_target_local_ned_decode(message, &flight.target);
        break;
    case MAVLINK_MSG_ID_SET_ATTITUDE_TARGET:
        mavlink_msg_set_attitude_target_get_q(message, q);
        mavlink_quaternion_to_euler(q, &roll, &pitch, &flight.yaw);
        break;
    case MAVLINK_MSG_ID_ATT_POS_MOCAP:
        mavlink_msg_att_pos_mocap_decode(message, &flight.pose);
        flight.new_pose = 1;
        break;
    case MAVLINK_MSG_ID_HIL_SENSOR:
        mavlink_msg_hil_sensor_decode(message, &imu);
        if (flight.armed) tick(&imu);
        break;
    }
}

/* Handles each whole frame, and returns how many bytes are done with. The search starts again at every
 * marker, because a parser that trusts a damaged length swallows the good frames behind it. */
static size_t handle_frames(const uint8_t *bytes, size_t count) {
    size_t unfinished = count;
    for (size_t start = 0; start < count; start++) {
        if (bytes[start] != MAVLINK_STX) continue;
        const size_t end = start + MAVLINK_NUM_NON_PAYLOAD_BYTES + (start + 1 < count ? bytes[start + 1] : 0);
        if (end > count) {
            if (start < unfinished) unfinished = start;
            continue;
        }
        mavlink_message_t partial = {0}, message;
        mavlink_status_t parser = {0}, status;
        uint8_t outcome = MAVLINK_FRAMING_INCOMPLETE;
        for (size_t i = start; i < end; i++) outcome = mavlink_frame_char_buffer(&partial, &parser, bytes[i], &message, &status);
        if (outcome != MAVLINK_FRAMING_OK) continue;
        handle(&message);
        start = end - 1, unfinished = count;
    }
    return unfinished;
}

int main(int argc, char **argv) {
    struct termios line;
    if (argc != 2) return fprintf(stderr, "usage: %s SERIAL_PORT\n", argv[0]), 2;
    if ((port = open(argv[1], O_RDWR | O_NOCTTY)) < 0 || tcgetattr(port, &line)) return perror(argv[1]), 2;
    cfmakeraw(&line);
    cfsetspeed(&line, B921600);
    tcsetattr(port, TCSANOW, &line);

    uint8_t bytes[4096];
    size_t count = 0;
    for (double next_heartbeat = 0;;) {
        if (now() >= next_heartbeat) {
            SEND(heartbeat, .base_mode = MAV_MODE_FLAG_HIL_ENABLED | (flight.armed ? MAV_MODE_FLAG_SAFETY_ARMED : 0));
            next_heartbeat = now() + 1;
        }
        if (poll(&(struct pollfd){.fd = port, .events = POLLIN}, 1, 100) < 1) continue;
        const ssize_t received = read(port, bytes + count, sizeof bytes - count);
        if (received < 1) return fprintf(stderr, "the port closed\n"), 1;
        const size_t done = handle_frames(bytes, count += received);
        memmove(bytes, bytes + done, count -= done);
    }
}
