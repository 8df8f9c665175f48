"""A harness that holds a rig's motor at speed. It prints the keeper's process id, and takes orders by signal."""

import signal
import sys
import time
from contextlib import closing
from pathlib import Path

from hil.devices.bench.stand import Stand
from hil.devices.bench.supervision import model_of
from hil.devices.bench.talk import Assignment
from hil.devices.operator import Operator
from hil.link.priority import HARNESS_PRIORITY, set_priority
from hil.spec.rig import read_rig
from hil.spec.vehicle import read_vehicle

throttle, flying = 0.5, True


def speed_up(*_):
    global throttle
    throttle = 0.9


def end_flight(*_):
    global flying
    flying = False


signal.signal(signal.SIGALRM, end_flight)
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGUSR1, lambda *_: 1 / 0)
signal.signal(signal.SIGUSR2, speed_up)
settings = read_rig(sys.argv[1])[0].bench
model = model_of(read_vehicle(settings.vehicle, Path.cwd())[0])
with closing(Stand(Assignment(settings, settings.address, model, 10.0))) as stand:
    stand.make_ready(Operator())
    print(stand.keeper.pid, flush=True)
    set_priority(HARNESS_PRIORITY)
    with stand.running():
        while flying:
            stand.exchange(throttle)
            time.sleep(0.005)
    time.sleep(60)  # as for the batch
