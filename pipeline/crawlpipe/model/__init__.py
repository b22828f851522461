"""The pipeline's messages, settings and URLs, as frozen, typed values. Nothing here does I/O."""
