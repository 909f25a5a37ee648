"""The names that `protocol :=` takes."""

SPOT = ["spot_fast", "spot_low"]
ONE_OFF = [*SPOT, "poly_dh"]
PROTOCOLS = ["oprf", *ONE_OFF]
