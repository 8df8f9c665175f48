"""Tyto Robotics' client package, which is an optional extra."""

from hil.spec.errors import RigError

try:
    import grpc
    from FlightStand import flight_stand_api_v1_pb2 as api
    from FlightStand import flight_stand_api_v1_pb2_grpc as services
except ImportError as error:
    raise RigError(f"a Flight Stand needs its maker's package ({error}). Run: pip install 'hil[flightstand]'") from None

__all__ = ["INPUT_TYPES", "api", "grpc", "services"]

INPUT_TYPES = {
    "speed": api.ROTATION_SPEED_FREQUENCY,
    "thrust": api.FORCE_FZ,
    "torque": api.TORQUE_MZ,
    "voltage": api.VOLTAGE_HV_INPUT,
    "current": api.CURRENT_HALL_CURRENT,
}
