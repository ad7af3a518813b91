import re
import subprocess
import sys
from pathlib import Path

from pubsim.core.faults import FaultKind

PAGE = Path(__file__).parents[2] / "docs" / "faults.md"


def test_examples_run_and_cover_every_kind_of_fault():
    program = "\n".join(re.findall(r"```python\n(.*?)```", PAGE.read_text(encoding="utf-8"), re.DOTALL))
    assert [kind for kind in FaultKind if f'("{kind}"' not in program] == []
    subprocess.run([sys.executable, "-c", program], check=True, timeout=100)
