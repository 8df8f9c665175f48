"""Two ways to read a Vicon server: our own client, and Vicon's SDK."""

import importlib
import math
import queue
import re
import socket
import threading
from typing import Any, Protocol

from hil.devices.vicon import stream
from hil.devices.vicon.stream import Frame, Kind, Pose
from hil.link.ports import LinkError, TcpPort, failing_as
from hil.maths.rotation import Quat
from hil.maths.vector import Vec3

_CONNECT_TIMEOUT = 5.0
_ADDRESS = re.compile(r"((?:[\w-]{1,63}\.)*[\w-]{1,63}\.?)(?::(\d{1,5}))?", re.ASCII)


class Client(Protocol):
    def read(self, wait: float) -> list[Frame]:
        """The frames that have come, oldest first. It waits at most `wait` seconds for one."""

    def close(self) -> None: ...


def _host_and_port(address: str) -> tuple[str, int]:
    if not (parts := _ADDRESS.fullmatch(address.strip())) or int(parts[2] or 0) >= 2**16:
        raise LinkError(f"cannot reach Vicon at {address}: write HOST or HOST:PORT")
    return parts[1], int(parts[2] or stream.DEFAULT_PORT)


class OwnClient:
    def __init__(self, address: str) -> None:
        with failing_as(f"cannot reach Vicon at {address}"):
            self._port = TcpPort(socket.create_connection(_host_and_port(address), _CONNECT_TIMEOUT))
        self._packets, self._reader = stream.Packets(), stream.Reader()

    def read(self, wait: float) -> list[Frame]:
        frames = []
        for objects in self._packets.feed(self._port.read(wait)):
            for offer in (data for kind, data in objects if kind == Kind.ENUMS):
                wanted = [kind for kind in stream.Body(offer).numbers() if kind in stream.USED]
                self._port.write(stream.packet(stream.enums(wanted), (Kind.REQUEST, b"\1")))
            if frame := self._reader.frame(objects):
                frames.append(frame)
        return frames

    def close(self) -> None:
        self._port.close()


class SdkClient:
    """The SDK's GetFrame blocks for up to a second, so a thread calls it."""

    def __init__(self, address: str) -> None:
        try:
            self._sdk = importlib.import_module("vicon_dssdk.ViconDataStream")
        except ImportError:
            raise LinkError(
                "vicon_dssdk is not installed. It is not on PyPI: it comes with the DataStream SDK's installer, "
                "from vicon.com. Or write 'client: own', which needs nothing"
            ) from None
        self._client = client = self._sdk.Client()
        axes = self._sdk.Client.AxisMapping
        try:
            client.Connect("{}:{}".format(*_host_and_port(address)))
            client.EnableSegmentData()
            client.SetStreamMode(self._sdk.Client.StreamMode.EServerPush)
            client.SetAxisMapping(axes.EForward, axes.ELeft, axes.EUp)
        except self._sdk.DataStreamException as error:
            raise LinkError(f"cannot reach Vicon at {address}: {error.message}") from None
        self._arrived: queue.SimpleQueue[Frame | LinkError] = queue.SimpleQueue()
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._fetch, daemon=True)
        self._thread.start()

    def _pose(self, subject: str) -> Pose | None:
        segment = self._client.GetSubjectRootSegmentName(subject)
        millimetres, hidden = self._client.GetSegmentGlobalTranslation(subject, segment)
        (x, y, z, w), unturned = self._client.GetSegmentGlobalRotationQuaternion(subject, segment)
        # NaN would pass every comparison that the tracker makes.
        unusable = hidden or unturned or not math.isfinite(sum(millimetres) + x + y + z + w)
        return None if unusable else Pose(Vec3(*millimetres) * 0.001, Quat(w, x, y, z))

    def _fetch(self) -> None:
        client: Any = self._client
        try:
            while not self._closing.is_set():
                if client.GetFrame():  # otherwise the getters would repeat the last pose
                    poses = {subject: self._pose(subject) for subject in client.GetSubjectNames()}
                    emulated = stream.EMULATOR in client.GetLatencySamples()
                    self._arrived.put(Frame(client.GetFrameNumber(), client.GetLatencyTotal(), poses, emulated))
            client.Disconnect()
        except self._sdk.DataStreamException as error:
            self._arrived.put(LinkError(f"Vicon's SDK says {error.message}"))

    def read(self, wait: float) -> list[Frame]:
        frames: list[Frame] = []
        while True:
            try:
                arrived = self._arrived.get(timeout=0.0 if frames else wait)
            except queue.Empty:
                return frames
            if isinstance(arrived, LinkError):
                raise arrived
            frames.append(arrived)

    def close(self) -> None:
        self._closing.set()
        self._thread.join(_CONNECT_TIMEOUT)


CLIENTS: dict[str, type[OwnClient | SdkClient]] = {"own": OwnClient, "sdk": SdkClient}
