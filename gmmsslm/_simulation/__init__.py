"""What a known model implies: true error rates, relative efficiencies and power.

`replication` has the one loop that simulates, fits and scores. `efficiency` and `planning` say
which methods it fits, and summarise its results. `asymptotic` needs no simulated samples.
"""
