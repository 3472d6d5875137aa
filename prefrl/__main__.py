"""The `prefrl` command, and `python -m prefrl`."""

import gc


def run() -> None:
    """Start-up makes many objects that last, so collecting them often, or at exit, wastes time."""
    gc.set_threshold(200_000)
    from prefrl.cli import main

    try:
        main(prog_name="prefrl")
    finally:
        gc.freeze()


if __name__ == "__main__":
    run()
