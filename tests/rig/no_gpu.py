"""no_gpu.py TAO ARGUMENTS...: runs the launcher so that it asks the engine for no GPU, and never pulls."""

import runpy
import sys

import docker

_configure = docker.types.HostConfig.__init__


def _configure_without_devices(self, *args, device_requests=None, **options):
    _configure(self, *args, **options)


def _refuse_to_pull(*_args, **_options):
    sys.exit("the tests' image is missing, and they pull none")


docker.types.HostConfig.__init__ = _configure_without_devices
docker.APIClient.pull = _refuse_to_pull
del sys.argv[0]
runpy.run_path(sys.argv[0], run_name="__main__")
