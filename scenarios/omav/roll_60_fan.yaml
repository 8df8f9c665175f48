extends: [roll_60.yaml, _fan.yaml]
name: 60° roll in the jet of a fan
