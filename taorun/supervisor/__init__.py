"""A supervised run. `supervise` in loop.py is the way in, and the place to start reading."""
