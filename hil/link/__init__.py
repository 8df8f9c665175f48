"""MAVLink 2 between the harness and a flight computer. docs/protocol.md is the contract."""
