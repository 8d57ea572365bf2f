"""Export, and faster runtimes for frozen modules."""
