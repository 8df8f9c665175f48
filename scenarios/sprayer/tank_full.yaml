extends: _row.yaml
name: A row with the tank full
tank: {fill: 100 %}
