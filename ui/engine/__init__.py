"""The child process that matches: finding it, installing it, and talking to it."""
