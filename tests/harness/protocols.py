"""The names that `protocol :=` takes, but for `openmined`, which has options of its own."""

SPOT = ["spot_fast", "spot_low"]
ONE_OFF = [*SPOT, "poly_dh"]
SHARING = ["oprf_gls254", "rsa", "naor_reingold", "garbled_aes"]
PRECOMPUTED = [*SHARING, "dh"]
PROTOCOLS = ["oprf", "vole", *PRECOMPUTED, *ONE_OFF]
