extends: _row.yaml
name: A row while spraying, then dumping the tank
tank: {fill: 100 %, drain: 1.8 L/min}
events:
  - {at: 4 s, drain: 1 L/s}
