"""Result writers, the output directory and its records."""
