"""What a fitted forest can tell about itself and its inputs."""
