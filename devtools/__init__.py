"""What `dev.py` runs. Not part of the plugin."""

from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
WORK = ROOT / ".dev"
DIST = ROOT / "dist"
