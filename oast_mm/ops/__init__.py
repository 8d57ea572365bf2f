"""Array operations, threads, devices and memory."""
