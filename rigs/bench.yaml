# One real rotor on a thrust stand, here an emulated one. Read docs/bench.md before you give a real address.
bench:
  driver: serial       # or flight_stand, px4, ardupilot
  address: emulator
  vehicle: x500
  scenarios: [any/hover, any/gust, any/offset_mass]
  limits: {throttle: 100 %, current: 20 A, speed: 11000 rpm}
