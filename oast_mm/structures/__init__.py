"""The typed data that passes between stages: frames, windows, masks, prompts and results."""
