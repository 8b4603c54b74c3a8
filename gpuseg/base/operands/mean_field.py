"""The units of mean-field smoothing."""

CERTAIN = 127  # a belief of 1; beliefs and evidence stay within 0..CERTAIN
NAT = 32  # steps of a score
FULL_TRUST = 16
WEIGHT_SHIFT = 6  # a score is (weight * support >> WEIGHT_SHIFT) - evidence, with |weight| <= 255
