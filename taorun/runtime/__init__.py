"""How a TAO command is run: directly, through the launcher, in a container, or from a script."""
