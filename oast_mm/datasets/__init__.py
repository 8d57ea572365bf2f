"""Dataset layouts, datasets, samplers and transforms. Importing `components` registers them all."""
