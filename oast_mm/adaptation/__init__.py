"""Online self-tuning with a mean teacher."""
