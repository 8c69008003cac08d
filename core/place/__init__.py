"""What a `lattice` model learns of one city: its drivers' habits and its GPS errors."""
