import re
import shutil

import pytest
from conftest import ROOT

EXAMPLE = re.compile(r"^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)
PAGES = [it for it in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))] if EXAMPLE.search(it.read_text())]


@pytest.mark.parametrize("page", PAGES, ids=lambda it: it.name)
def test_the_examples_run(page, tmp_path, monkeypatch, libraries):
    """In a folder like the checkout, after a release build."""
    (tmp_path / "target/release").mkdir(parents=True)
    shutil.copytree(ROOT / "sample", tmp_path / "sample")
    for library in libraries.values():
        (tmp_path / "target/release" / library.name).symlink_to(library)
    monkeypatch.chdir(tmp_path)
    examples, names = EXAMPLE.findall(page.read_text()), {}
    assert examples
    for example in examples:
        exec(example, names)
