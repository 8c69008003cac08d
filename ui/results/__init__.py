"""Results inside QGIS: their layers, their trips, and what the user does with them."""
