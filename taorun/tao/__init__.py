"""What is known of TAO: command lines, networks, specs and mounts."""
