# The paper's experiments command the attitude. The vehicle holds its height and drifts.
vehicle: sprayer
track: attitude
trials: 64
baseline: pid
tank: {fill: 50 %}
