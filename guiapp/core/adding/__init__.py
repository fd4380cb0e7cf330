"""Adding a layer: with settings that fit its place, or from the shape of its weights."""
