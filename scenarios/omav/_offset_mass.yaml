# 500 g on one leg, 10 cm from the centre of mass. The paper does not give the direction.
payload: {mass: 500 g, offset: [6 cm, 0, -8 cm]}
