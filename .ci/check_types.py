"""mypy and pyright must accept the code of every page and example, and reject a misspelt parameter."""

import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).parent.parent
CHECKERS = [["mypy", "--ignore-missing-imports", "--no-error-summary"], ["pyright", "--pythonpath", sys.executable]]
# Types that pyright would guess from the code of libraries without annotations are not ours to answer for.
PYRIGHT = '{"useLibraryCodeForTypes": false, "reportMissingModuleSource": false}'
MISTAKES = {
    "n_estimator": "fastrf.RandomForestClassifier(n_estimator=10)",
    "float": "name: str = fastrf.RandomForestRegressor().oob_score_",
}


def check(checker, folder, *files):
    return subprocess.run([sys.executable, "-m", *checker, *files], cwd=folder, capture_output=True, text=True)


with tempfile.TemporaryDirectory() as folder:
    shutil.copytree(ROOT / "examples", folder, dirs_exist_ok=True)
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        blocks = re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL)
        Path(folder, f"page_{page.stem.replace('-', '_')}.py").write_text("\n".join(blocks), "utf-8")
    correct = [path.name for path in Path(folder).glob("*.py")]
    Path(folder, "pyrightconfig.json").write_text(PYRIGHT)
    Path(folder, "mistakes.py").write_text("\n".join(["import fastrf", *MISTAKES.values()]))
    for checker in CHECKERS:
        if (result := check(checker, folder, *correct)).returncode:
            sys.exit(result.stdout + result.stderr)
        complaints = check(checker, folder, "mistakes.py").stdout
        if missed := [line for word, line in MISTAKES.items() if f'"{word}"' not in complaints]:
            sys.exit(f"{checker[0]} accepts {missed}")
