"""Networks. Importing `components` registers them all."""
