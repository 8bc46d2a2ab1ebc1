"""Real photographs for the tests, from the scikit-image package."""

import shutil
from importlib.resources import files

# scikit-image's documentation lists these as CC0 or public domain.
PHOTOGRAPH_FILE_NAMES = (
    "astronaut.png",
    "brick.png",
    "camera.png",
    "chelsea.png",
    "coffee.png",
    "coins.png",
    "horse.png",
    "hubble_deep_field.jpg",
    "rocket.jpg",
    "text.png",
)


def copy_photographs(directory):
    """Copy the photographs into `directory`, and return it."""
    directory.mkdir(parents=True, exist_ok=True)
    for name in PHOTOGRAPH_FILE_NAMES:
        shutil.copy2(str(files("skimage") / "data" / name), directory)
    return directory
