"""A thrust stand's stand-in: one motor, behind the protocol of any bench driver."""
