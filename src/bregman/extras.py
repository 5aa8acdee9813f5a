"""The optional extras, and what to tell a user who lacks one."""

from importlib import import_module


def require(extra: str, *modules: str) -> None:
    """Import the modules that an adapter needs, by default the one named like its extra."""
    for module in modules or (extra,):
        try:
            import_module(module)
        except ModuleNotFoundError as error:
            if error.name != module:  # It is installed but broken, which its own error explains better.
                raise
            raise ModuleNotFoundError(
                f"bregman.{extra} needs {module}, which is not installed. Install the extra bregman[{extra}]: "
                f'in a clone of bregman, run pip install ".[{extra}]"',
                name=module,
            ) from None
