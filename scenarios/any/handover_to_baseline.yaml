extends: engage_in_flight.yaml
name: The baseline takes over from the policy, on the move
events:
  - {at: 4 s, engage: baseline}
