from pathlib import Path

from inspector.ui.shell import navigate

navigate(Path(__file__).parent)
