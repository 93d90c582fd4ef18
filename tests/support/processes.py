"""Runs a script in an interpreter of its own."""

import subprocess
import sys


def run_python(code, **keywords):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=120, **keywords)
