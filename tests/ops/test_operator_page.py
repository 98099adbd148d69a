"""docs/operators.md says what the operator table holds."""

import os
import subprocess
from pathlib import Path

from tests.support import ROOT


def test_the_operator_page_is_up_to_date():
    program = Path(os.environ["INGOT_LIBRARY"]).resolve().parent / "operator_page"
    page = subprocess.run([program], capture_output=True, text=True, check=True).stdout
    assert "| `Resize` | 1 to 4 | 1 |" in page
    assert "ingot." not in page
    assert (ROOT / "docs/operators.md").read_text() == page, f"run: {program} > docs/operators.md"
