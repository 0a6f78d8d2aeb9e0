"""Starts for a regression with a wave, a peak or a step, whose objective has about as many minima as it has rows."""
