extends: [hover.yaml, _fan.yaml]
name: Hover in the jet of a fan
