from taorun.diagnose import Catalogue, Scanner

CATALOGUE = Catalogue()
OOM = "RuntimeError: CUDA out of memory. Tried to allocate 2.00 GiB\n"
TRACEBACK = 'Traceback (most recent call last):\n  File "train.py", line 3, in main\n    fit()\n'


def scan(text, chunk=None, catalogue=CATALOGUE):
    data = text.encode() if isinstance(text, str) else text
    scanner = Scanner(catalogue)
    size = chunk or len(data) or 1
    for start in range(0, len(data), size):
        scanner.feed(data[start : start + size])
    return scanner


def steps(first, last, loss="1.5", of=9999):
    """Keras's bar, redrawn for each step."""
    frames = (f"\b\b\b\r{step}/{of} [==>...] - ETA: 9s - loss: {loss}" for step in range(first, last + 1))
    return "".join(frames) + "\n"
