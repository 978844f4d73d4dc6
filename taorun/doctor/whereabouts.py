"""Where, and as whom, a command runs."""

import os
import re

from taorun.tao.command import Command


def uses_sudo(command: Command) -> bool:
    return command.docker_client[0] == "sudo"


def engine_is_remote(command: Command) -> bool:
    """If so, this machine's files and GPUs say nothing about the job's."""
    addresses = " ".join([*command.docker_client, os.environ.get("DOCKER_HOST", "")])
    return command.site.in_container and bool(re.search(r"(ssh|tcp)://(?!localhost\b|127\.)", addresses))
