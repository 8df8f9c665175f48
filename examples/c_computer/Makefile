# Builds the example on MAVLink headers that pymavlink generates.
PYTHON ?= python3
BUILD ?= build
CFLAGS ?= -O2 -Wall -Wextra

$(BUILD)/flight_computer: flight_computer.c $(BUILD)/mavlink/common/mavlink.h
	$(CC) $(CFLAGS) -isystem $(BUILD)/mavlink -DPOLICY_SHA256="\"$$(sha256sum < $< | cut -c-64)\"" -o $@ $< -lm

$(BUILD)/mavlink/common/mavlink.h:
	$(PYTHON) -m pymavlink.tools.mavgen --lang=C --wire-protocol=2.0 --no-validate --output=$(BUILD)/mavlink \
	  "$$($(PYTHON) -c 'import pymavlink; print(pymavlink.__path__[0])')/dialects/v20/common.xml" > /dev/null
