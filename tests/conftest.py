import signal

from hil.kernel.cache import first_run_notice

# Taken here, it cannot turn up in the output of whichever test happens to compile first.
first_run_notice()

# Under nohup or `&` these are ignored, and so they would be in the programs that tests send them to.
for number in (signal.SIGINT, signal.SIGHUP):
    if signal.getsignal(number) == signal.SIG_IGN:
        signal.signal(number, lambda *_: None)
