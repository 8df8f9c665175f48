from hil.kernel.cache import first_run_notice

# Taken here, it cannot turn up in the output of whichever test happens to compile first.
first_run_notice()
