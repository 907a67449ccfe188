import ast
from importlib.resources import files

from support import run_python

import lamina
from lamina import _core


def test_only_the_estimators_need_scikit_learn() -> None:
    code = """
import sys
sys.modules.update(sklearn=None, pandas=None, torch=None)
from lamina import *
import lamina, support
print(train(*support.blobs(), epochs=1).outputs)
try:
    lamina.MLPClassifier
except ImportError as error:
    print(error)
"""
    assert run_python(code).startswith("3\nlamina's estimators need scikit-learn")


def test_the_stub_lists_what_the_module_has() -> None:
    def check(body: list[ast.stmt], owner: object) -> None:
        listed = {n.name: n for n in body if isinstance(n, ast.FunctionDef | ast.ClassDef)}
        present = {name for name in dir(owner) if callable(getattr(owner, name))}
        assert {name for name in listed.keys() ^ present if not name.startswith("_")} == set()
        for name, node in listed.items():
            if isinstance(node, ast.ClassDef):
                check(node.body, getattr(owner, name))

    check(ast.parse((files(lamina) / "_core.pyi").read_text()).body, _core)
    assert (files(lamina) / "py.typed").is_file()


def test_the_cpu_is_always_a_device() -> None:
    assert {"cpu", "reference"} <= {info.device for info in lamina.devices()}
