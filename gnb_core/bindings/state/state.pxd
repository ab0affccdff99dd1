# No other module uses this one's C types.
