"""Finding by experiment how a plant must be stepped, and checking that on a policy's episodes."""
