"""What a worker of the Loader runs first, in place of the user's script."""

import importlib
import os
import signal
import sys

if __name__ == "__mp_main__":
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent to act on.
    os.environ["OMP_NUM_THREADS"] = "1"  # For a transform that imports PyTorch.
    # Grain imports JAX if it can, which would take longer than all the rest of the start.
    sys.modules["jax"] = None  # type: ignore[assignment]
    importlib.import_module("grain")
    del sys.modules["jax"]
