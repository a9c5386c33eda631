"""Every example runs, and so does the code of every page."""

import re
import runpy
import shutil
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

ROOT = Path(__file__).parent.parent
PAGES = [
    page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))] if "```python" in page.read_text("utf-8")
]


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    plt.close("all")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page(page, capsys):
    Path("page.py").write_text(
        "\n".join(re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL)), "utf-8"
    )
    runpy.run_path(str(Path("page.py").resolve()), run_name="__main__")
    assert capsys.readouterr().out


@pytest.mark.parametrize(
    ("name", "printed"), [("quickstart", r"accuracy: 9\d"), ("wine_map", "cultivar"), ("simulation", r"within 0\.0")]
)
def test_example(name, printed, capsys):
    runpy.run_path(shutil.copy(ROOT / "examples" / f"{name}.py", "."), run_name="__main__")
    assert re.search(printed, capsys.readouterr().out)


def test_links_between_pages():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for target in re.findall(r"\]\(([\w./-]+)", page.read_text("utf-8")):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"
