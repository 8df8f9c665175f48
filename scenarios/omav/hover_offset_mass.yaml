extends: [hover.yaml, _offset_mass.yaml]
name: Free hover with 500 g on one leg
