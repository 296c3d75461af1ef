"""Where the `convotree` command starts."""

import gc

# Imports make objects by the hundred thousand and no garbage, so looking for some is wasted time.
_OBJECTS_OF_A_START = 500_000


def main() -> None:
    gc.set_threshold(_OBJECTS_OF_A_START)
    from convotree.cli import app

    try:
        app(prog_name="convotree")
    finally:
        # Spares the interpreter a last collection of all that it is about to drop.
        gc.freeze()


if __name__ == "__main__":
    main()
