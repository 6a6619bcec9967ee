"""``python -m towline.accel``."""

from ._command import main

if __name__ == "__main__":
    main()
