extends: _row.yaml
name: A row with the tank empty
tank: {fill: 0 %}
