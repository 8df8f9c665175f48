"""The rotor bench as a rig: the check of its rotor, and flights with that rotor in the loop."""
