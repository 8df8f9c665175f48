extends: _row.yaml
name: A row with the tank half full
tank: {fill: 50 %}
