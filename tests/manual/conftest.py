from tests.gate.conftest import loras

__all__ = ["loras"]
