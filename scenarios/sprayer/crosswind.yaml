extends: _row.yaml
name: A row in a turbulent side wind
tank: {fill: 50 %}
wind: {speed: 4 m/s, direction: [0, 1, 0], turbulence: light}
settle: 3 s
