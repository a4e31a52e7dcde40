"""Writes docs/api.md from the docstrings. Run `python tools/api_page.py` after changing one.

griffe reads the source without importing it, so the page is the same on every Python and system.
"""

import ast
from collections.abc import Iterator
from itertools import takewhile
from pathlib import Path

import griffe

ROOT = Path(__file__).resolve().parents[1]
PAGE = ROOT / "docs" / "api.md"
COMMAND = "python tools/api_page.py"

# A name that several modules export is described under the first of them.
PUBLIC_MODULES = [
    "dxmessaging",
    "panda_bridge",
    "pytest_dxmessaging",
    "dxmessaging.diagnostics",
    "dxmessaging.net",
    "panda_bridge.replay",
    "panda_bridge.extension",
    "panda_bridge.virtual_window",
    "dxmessaging.engine",
    "dxmessaging.codec",
]

# A game is given these, and never makes one, so their constructors are not shown or promised.
MADE_BY_THE_LIBRARY = {
    *("Branch", "Bubble", "CollisionWatcher", "End", "Explanation", "Field", "Following"),
    *("GameObject", "Handle", "Input", "LevelError", "LiveLog", "Machine", "NetworkGame"),
    *("PointerWatcher", "Recorder", "Recording", "Registration", "RegistrationEvent"),
    *("RegistrationInfo", "RegistrationLog", "Replay", "ReplayFixture", "SaveError", "Shared"),
}
# The methods of a Message only reject the wrong emit, and the fields of a Rule are the bus's own.
WITH_HIDDEN_MEMBERS = {"Message", "Rule"}

INTRODUCTION = f"""\
# Every public name

This page is made from the docstrings by `{COMMAND}`. Edit those, and not this file.
The [glossary](glossary.md) explains the manual's words.

In a signature, a capital letter such as `T` stands for a type of yours: `U`, `T` and `B` are
untargeted, targeted and broadcast messages. A default of `...` means that you may leave the
argument out. [A few other types](#types-that-only-signatures-name) are at the end.
"""


class Page:
    """The page's `text`, and the `faults` of the source that leave a gap in it."""

    def __init__(self, root: Path = ROOT, modules: list[str] = PUBLIC_MODULES) -> None:
        loader = griffe.GriffeLoader(search_paths=[root], allow_inspection=False)
        for package in dict.fromkeys(name.partition(".")[0] for name in modules):
            loader.load(package)
        self.source = loader.modules_collection
        self.faults: list[str] = []
        self.homes: dict[str, str] = {}  # by where a name is defined, the module that describes it
        self.first_heirs: dict[str, str] = {}  # by private base, the class that shows its members
        self.private_types: dict[str, str] = {}  # by name, the entry of each that a signature has
        for name in modules:
            for each in exports_of(self.source[name]):
                self.homes.setdefault(each.path, name)
        lines = [INTRODUCTION, "| Module | For |", "|---|---|"]
        for name in modules:
            summary = self.description(self.source[name]).partition(". ")[0].rstrip(".")
            lines.append(f"| [`{name}`](#{name.replace('.', '')}) | {summary} |")
        for name in modules:
            lines += self.module(name)
        lines += ["", "## Types that only signatures name", "", "Do not import these.", ""]
        lines += [entry for _, entry in sorted(self.private_types.items())]
        self.text = "\n".join(lines) + "\n"

    def module(self, name: str) -> Iterator[str]:
        exports = exports_of(self.source[name])
        own = [each for each in exports if self.homes[each.path] == name]
        yield from ("", f"## `{name}`")
        if others := [f"`{each.name}`" for each in exports if each not in own]:
            yield from ("", f"It also has {', '.join(others)}, which are described above.")
        if plain := [each for each in own if not each.is_class]:
            yield ""
            yield from map(self.entry, plain)
        for each in own:
            if each.is_class:
                yield from self.section(each)

    def section(self, cls: griffe.Class) -> Iterator[str]:
        """A class's section. What it inherits from a public class is left to that one's."""
        yield from ("", f"### `{cls.name}`", "")
        init = cls.all_members.get("__init__")
        if init is not None and cls.name not in MADE_BY_THE_LIBRARY:
            yield from (f"`{cls.name}({self.parameters(init)})`", "")
        yield cls.docstring.value if cls.docstring else self.description(cls)
        notes = [f"Inherits from `{base}`." for base in self.bases_of(cls)]
        members = members_of(cls)
        for base in takewhile(lambda base: base.path not in self.homes, cls.mro()):
            inherited = {name: m for name, m in members_of(base).items() if name not in members}
            heir = self.first_heirs.setdefault(base.path, cls.name)
            if len(inherited) > 2 and heir != cls.name:
                notes.append(f"It has the members of [`{heir}`](#{heir.lower()}).")
            else:
                members |= inherited
        if notes:
            yield from ("", " ".join(notes))
        if members:
            yield ""
            yield from map(self.entry, members.values())

    def bases_of(self, cls: griffe.Class) -> Iterator[str]:
        """A class's bases. A private one gives way to its own, if those add public members."""
        for base in cls.bases:
            name = getattr(base, "left", base)
            if (found := self.find(name)) is None:
                yield from [self.spelt_out(base)] * (str(name) != "Generic")
            elif found.path in self.homes:
                yield found.name
            else:
                public = (each for each in found.mro() if each.path in self.homes)
                yield from [each.name for each in public if members_of(each)][:1]

    def entry(self, each: griffe.Object) -> str:
        """The list item of a function, a method, a fixture, a property or a value."""
        if is_fixture(each):
            title = f"`{each.name}: {self.spelt_out(yielded(each.returns))}` (fixture)"
        elif each.is_function:
            title = "<br>".join(f"`{self.signature(form)}`" for form in each.overloads or [each])
        elif str(each.annotation) == "TypeAlias":
            title = f"`{each.name} = {self.meaning_of(each)}`"
        elif str(annotation := self.annotation_of_value(each)) not in ("None", "Final"):
            note = " (read-only)" if {"property", "writable"} & each.labels == {"property"} else ""
            title = f"`{each.name}: {self.spelt_out(annotation)}`{note}"
        else:
            title = f"`{each.name}`"
        if is_described_by_its_class(each):
            return f"- {title}<br>See above."
        return f"- {title}<br>{self.description(each)}"

    def annotation_of_value(self, each: griffe.Attribute) -> griffe.Expr | str | None:
        """An attribute's own annotation, or that of the parameter which it is set from."""
        init = each.parent.members.get("__init__")
        if each.annotation is None and init and str(each.value) in init.parameters:
            return init.parameters[str(each.value)].annotation
        return each.annotation

    def signature(self, function: griffe.Function) -> str:
        returns = self.spelt_out(function.returns)
        if any(each.callable_path == "contextlib.contextmanager" for each in function.decorators):
            returns = f"ContextManager[{self.spelt_out(yielded(function.returns))}]"
        return f"{function.name}({self.parameters(function)}) -> {returns}"

    def parameters(self, function: griffe.Function) -> str:
        """A function's parameters as Python writes them, without `self` and private ones."""
        kinds = griffe.ParameterKind
        shown = [p for p in function.parameters if p.name != "self" and not p.name.startswith("_")]
        words, previous = [], None
        for each in shown:
            if previous is kinds.positional_only and each.kind is not previous:
                words.append("/")
            if each.kind is kinds.keyword_only and previous not in (
                each.kind,
                kinds.var_positional,
            ):
                words.append("*")
            stars = {kinds.var_positional: "*", kinds.var_keyword: "**"}.get(each.kind, "")
            word = f"{stars}{each.name}: {self.spelt_out(each.annotation)}"
            if each.default is not None and not stars:
                word += f" = {self.default(each.default)}"
            words.append(word)
            previous = each.kind
        return ", ".join(words + ["/"] * (previous is kinds.positional_only))

    def default(self, value: griffe.Expr | str) -> str:
        """A default as it is written. A private constant gives its number, or else `...`."""
        constant = self.find(value)
        if constant is None or constant.path in self.homes:
            return str(value)
        return constant.value if isinstance(constant.value, str) else "..."

    def spelt_out(self, annotation: griffe.Expr | str | None) -> str:
        """An annotation, with each private alias replaced by what it stands for."""
        if not isinstance(annotation, griffe.Expr):
            return str(annotation)
        if isinstance(annotation, griffe.ExprSubscript) and (generic := self.find(annotation.left)):
            return f"{self.name_of(generic)}[{self.spelt_out(annotation.slice)}]"
        if not isinstance(annotation, griffe.ExprName | griffe.ExprAttribute):
            return "".join(map(self.spelt_out, annotation.iterate(flat=False)))
        found = self.find(annotation)
        if found is None:
            return str(annotation)
        if found.is_class or found.path in self.homes:
            return self.name_of(found)
        if str(found.value).startswith("TypeVar"):
            return found.name.strip("_").removesuffix("_co")
        return self.meaning_of(found)

    def meaning_of(self, alias: griffe.Attribute) -> str:
        """What a type alias stands for. It may be quoted."""
        tree = ast.parse(str(alias.value), mode="eval").body
        return self.spelt_out(griffe.safe_get_annotation(tree, alias.parent, parse_strings=True))

    def name_of(self, found: griffe.Object) -> str:
        """The name of a class or a generic alias. A private one is listed at the page's end."""
        name = found.name.strip("_")
        if found.path not in self.homes:
            self.private_types[name] = (
                f"- `{name}`<br>{self.description(found)}"
                if found.is_class
                else f"- `{name} = {self.meaning_of(found)}`"
            )
        return name

    def find(self, name: object) -> griffe.Object | None:
        """What a name in an expression stands for, if the library defines that."""
        if not isinstance(name, griffe.ExprName | griffe.ExprAttribute):
            return None
        try:
            return defined(self.source[name.canonical_path])
        except (KeyError, griffe.AliasResolutionError):
            return None

    def description(self, each: griffe.Object) -> str:
        """A docstring as one line. A missing one is a fault."""
        if not each.docstring or not each.docstring.value:
            self.faults.append(f"{each.path} has no docstring.")
            return ""
        return " ".join(each.docstring.value.split())


def defined(each: griffe.Object | griffe.Alias) -> griffe.Object:
    """What an imported name stands for."""
    return each.final_target if each.is_alias else each


def is_fixture(each: griffe.Object) -> bool:
    return any(d.callable_path == "pytest.fixture" for d in getattr(each, "decorators", ()))


def yielded(returns: griffe.Expr) -> griffe.Expr:
    """What a fixture or a context manager gives: the `X` of `Iterator[X]`, or else the whole."""
    return returns.slice if str(returns).startswith("Iterator[") else returns


def is_described_by_its_class(each: griffe.Object) -> bool:
    """Whether this is a field with no docstring, which its class's docstring names."""
    if each.docstring or not each.is_attribute or "property" in each.labels:
        return False
    owner = each.parent
    return bool(owner.is_class and owner.docstring and f"`{each.name}`" in owner.docstring.value)


def exports_of(module: griffe.Module) -> list[griffe.Object]:
    """A module's `__all__`, its fixtures, and what it loads on demand, by name."""
    names = {str(name) for name in module.exports}
    names |= {
        name for name, each in module.members.items() if not each.is_alias and is_fixture(each)
    }
    if "_OPTIONAL" in module.members:
        names |= {name for text in module["_OPTIONAL"].value.values for name in text[1:-1].split()}
    return [defined(module[name]) for name in sorted(names, key=lambda name: (name.lower(), name))]


def members_of(cls: griffe.Class) -> dict[str, griffe.Object]:
    """A class's own public members, in the order of the source."""
    members = {} if cls.name in WITH_HIDDEN_MEMBERS else cls.members
    return {name: each for name, each in members.items() if name[0] != "_" or name == "__call__"}


if __name__ == "__main__":
    page = Page()
    PAGE.write_text(page.text, encoding="utf-8", newline="\n")
    raise SystemExit("\n".join(dict.fromkeys(page.faults)) or 0)
