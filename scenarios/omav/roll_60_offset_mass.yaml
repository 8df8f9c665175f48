extends: [roll_60.yaml, _offset_mass.yaml]
name: 60° roll with 500 g on one leg
