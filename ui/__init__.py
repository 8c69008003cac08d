"""All that runs inside QGIS. It reaches the matchers through the engine, a child process."""
