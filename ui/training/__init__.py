"""Training a model: its runs in the profile, and the dialog that starts and follows them."""
