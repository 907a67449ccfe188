import inspect
import re
from pathlib import Path

import pytest

import lamina

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def snippets() -> list[object]:
    """Each block of Python stands alone."""
    return [
        pytest.param(
            code, id=f"{page.stem}-{number}", marks=[pytest.mark.torch] * ("torch" in code)
        )
        for page in PAGES
        for number, code in enumerate(
            re.findall(r"^```python\n(.*?)^```", page.read_text(), re.M | re.S)
        )
    ]


@pytest.mark.parametrize("code", snippets())
def test_a_snippet_runs(code: str, tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(tmp_path)
    exec(code, {})


def test_the_reference_has_every_name_and_parameter() -> None:
    words = set(re.findall(r"\w+", (ROOT / "docs/reference-python.md").read_text()))
    wanted = set()
    for name in [*lamina.__all__, "MLPClassifier", "MLPRegressor"]:
        value = getattr(lamina, name)
        members = vars(value) if inspect.isclass(value) else {name: value}
        members = {key: member for key, member in members.items() if not key.endswith("_request")}
        wanted |= {name, *members, *members.get("__annotations__", ())}
        for function in filter(inspect.isfunction, members.values()):
            if function.__module__.startswith("lamina") and not re.match(
                "_(?!_init)", function.__name__
            ):
                wanted |= set(inspect.signature(function).parameters) - {"self"}
    assert {name for name in wanted - words if not name.startswith("_")} == set()
