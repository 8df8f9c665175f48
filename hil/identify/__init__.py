"""Parameters of rotors, servos and bodies, from measurements."""
