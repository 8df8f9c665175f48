"""The equations, as pure functions on scalars. SI units; ENU world, FLU body."""
