"""A stand-in for TAO, its launcher and Docker, for the tests. It trains nothing.

A job fails because of the settings that it reads and the simulated `machine.Machine`, never because
of the attempt's number. `stage.Stage` sets one up, and `scenarios.SCENARIOS` holds ready-made ones.

    tao (launcher) -> docker -> engine -> NET (entrypoint) -> trainer

The programs load this folder as a package of its own, without site-packages, so that they start
fast and share no code with what they test. Hence the relative imports and the bare standard library.
"""

NOTICE = "[stand-in]"
