"""Optional dependencies, which are imported when they are first used."""

import importlib
from types import ModuleType


def require(module: str, extra: str) -> ModuleType:
    """Import ``module``, or raise an ImportError that names the extra which installs it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        package = module.partition(".")[0]
        raise ImportError(
            f"This needs {package}, which comes with the '{extra}' extra of gmmsslm. "
            f'In a clone of the project, run: pip install ".[{extra}]"'
        ) from error
