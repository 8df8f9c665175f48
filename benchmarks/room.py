"""How long a pose spends in the harness: from the Vicon server's write to the flight computer's read."""

import multiprocessing
import time
from collections.abc import Iterator
from contextlib import closing
from multiprocessing.connection import Connection as Pipe

import numpy as np

from benchmarks.table import Row, ceiling
from hil.devices.vicon.clients import OwnClient
from hil.devices.vicon.stream import Pose
from hil.devices.vicon.tracker import Tracker
from hil.emulators.vicon import ViconServer
from hil.link.addresses import open_port
from hil.link.framing import COMPUTER, Framer
from hil.link.ports import TcpServer
from hil.link.priority import COMPUTER_PRIORITY, set_priority
from hil.maths.rotation import LEVEL
from hil.maths.vector import Vec3
from hil.run.clock import WallClock
from hil.run.computers import Connection
from hil.run.room.relay import Relay

_RATE = 203  # Hz, so that poses come at every phase of the harness's 100 Hz
_POSES = 4000


def _both_ends(pipe: Pipe) -> None:
    cameras, computer, framer = ViconServer("127.0.0.1", 0, "quad", _RATE), TcpServer(), Framer(COMPUTER)
    pipe.send((cameras.address, computer.address))
    set_priority(COMPUTER_PRIORITY)
    delays: list[float] = []
    while len(delays) < _POSES:
        time.sleep(1 / _RATE)
        sent = time.perf_counter()
        cameras.publish(Pose(Vec3(0.0, 0.0, sent % 1e-3), LEVEL), 0.0, 0.0)
        if framer.unpack(computer.read(1.0 if delays else 0.01)):
            delays.append(time.perf_counter() - sent)
    pipe.send(delays)


def pose_relay() -> Iterator[Row]:
    ours, theirs = multiprocessing.Pipe()
    multiprocessing.Process(target=_both_ends, args=[theirs], daemon=True).start()
    cameras, computer = ours.recv()
    with closing(OwnClient(cameras)) as client, closing(open_port(computer, 0)) as port:
        relay, clock, tick = Relay(client, Tracker("quad"), Connection(port, 1.0)), WallClock(100, np.inf), 0
        clock.listen = relay.listen
        with clock.running(100_000):
            while not ours.poll():
                relay.hear()
                clock.wait_until((tick := tick + 1) / 100)
    delays = 1e3 * np.array(ours.recv())
    yield Row("A pose through the harness, median", f"{np.median(delays):.3f} ms")
    yield ceiling("The same, 99th percentile", float(np.percentile(delays, 99)), 1, "ms")
