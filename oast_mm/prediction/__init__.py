"""Running a network on views of frames. No other inference or adaptation code calls the network."""
