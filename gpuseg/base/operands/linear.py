"""The units of weighted means across bands and across space."""

MAX_PLANES = 8  # that `mix` makes; the kernel keeps them in registers
MIX_SHIFT = 11  # a row of weights that adds up to 2 << MIX_SHIFT gives twice the levels
FULL_WEIGHT = 16  # of a site in `blur`
