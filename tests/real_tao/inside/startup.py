"""Imported whenever the backend's Python starts."""

import socket
import sys
import types

_LOOKUPS = {"socket.getaddrinfo", "socket.gethostbyname", "socket.gethostbyaddr", "socket.getnameinfo"}
_TRAFFIC = {"socket.connect", "socket.sendto", "socket.sendmsg"}

# What TAO imports from nvidia-eff, which has wheels for few Pythons and only encrypts checkpoints.
_EFF = {
    "eff": [],
    "eff.callbacks": ["BinaryContentCallback", "StringContentCallback"],
    "eff.codec": ["decrypt_stream", "encrypt_stream", "get_random_encryption"],
    "eff.core": ["Archive"],
    "eff.core.archive": ["Archive"],
    "eff.core.codec": ["encrypt_stream"],
    "eff.utils.object_class": ["generate_obj_cls"],
    "eff.validator.conditions": ["Expression"],
    "eff.validator.validator": ["validate_metadata"],
}


def _refuse_network(event, arguments):
    # A loader's workers hand tensors over Unix sockets.
    if event in _LOOKUPS or (event in _TRAFFIC and arguments[0].family != socket.AF_UNIX):
        raise PermissionError(f"the tests allow no network ({event})")


class _Inert:
    """TAO makes a few of these on import, and uses them only for encrypted files."""

    def __init__(self, *args, **kwargs):
        pass


sys.addaudithook(_refuse_network)

for _module, _names in _EFF.items():
    sys.modules[_module] = types.ModuleType(_module)
    vars(sys.modules[_module]).update(dict.fromkeys(_names, _Inert))
