"""Run pytest inside the QGIS desktop application."""

import json
import os
import sys

import pytest

sys.exit(int(pytest.main(json.loads(os.environ["PYTEST_ARGUMENTS"]))))
