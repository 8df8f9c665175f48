"""Runs equations on a batch: traces them to straight-line code, then executes that code.

`native` compiles it to SIMD machine code with LLVM. `plain` runs it on Python floats, for one
vehicle on a flight computer that has no compiler.
"""
