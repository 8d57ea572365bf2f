"""Training clips composed from labeled videos and images, with exact masks and object ids."""
