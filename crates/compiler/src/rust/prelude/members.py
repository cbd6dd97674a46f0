"""Writes members.txt: the names that the types and traits of `std` and `glam` really have.

Usage: python3 members.py GLAM_SOURCE_FOLDER HALF_SOURCE_FOLDER > members.txt

It reads the documentation that rustup installs with the toolchain, and the source of glam and half.
"""

import html
import re
import subprocess
import sys
import textwrap
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

PRIMITIVES = [f"{sign}{bits}" for bits in [8, 16, 32, 64, "size"] for sign in "ui"]
PRIMITIVES += ["bool", "f32", "f64", "array", "slice"]
RANGES = ["Range", "RangeInclusive", "RangeFrom", "RangeTo", "RangeToInclusive"]
PAGES = (
    {name: f"primitive.{name}" for name in PRIMITIVES}
    | {name: f"ops/struct.{name}" for name in RANGES}
    | {"Option": "option/enum.Option", "Result": "result/enum.Result"}
    | {"Ordering": "cmp/enum.Ordering", "Peekable": "iter/struct.Peekable"}
    | {"Elements": "slice/struct.ChunksExact"}  # The prelude has one type for all the iterators of a slice.
    | {f"Atomic{kind}": "sync/atomic/struct.AtomicU32" for kind in ("U32", "I32", "U64", "I64")}
    | {"Iterator": "iter/trait.Iterator", "Ord": "cmp/trait.Ord", "PartialOrd": "cmp/trait.PartialOrd"}
    | {"DoubleEndedIterator": "iter/trait.DoubleEndedIterator"}
)
GLAM = [f"{kind}Vec{length}" for kind in ["", "D", "U", "I", "B"] for length in [2, 3, 4]]
GLAM += [kind + name for kind in ["", "D"] for name in ["Mat2", "Mat3", "Mat4", "Quat", "Affine2", "Affine3"]]
GLAM += ["Vec3A", "BVec3A", "Mat3A", "Affine3A"]


def member(declaration: str) -> Iterator[tuple[str, str]]:
    """The receiver and the name of a function or constant."""
    if function := re.search(
        r"fn (\w+)[^(]*\(\s*(&(?:'\w+ )?(?:mut )?)?(?:mut )?(self\b(?!:))?", declaration
    ):
        name, borrow, has_self = function.groups()
        yield ("path" if not has_self else "self" if not borrow else "&mut" if "mut" in borrow else "&"), name
    elif constant := re.search(r"const (\w+):", declaration):
        yield "path", constant[1]


def of_std(page: Path) -> Iterator[tuple[str, str]]:
    """The stable members on a page of the documentation, before the implementations of traits."""
    text = re.split(r'id="(?:deref-methods[^"]*|trait-implementations|implementors)"', page.read_text())[0]
    for section in re.split(r'<section id="(?:method|tymethod|associatedconstant)\.', text)[1:]:
        header, _, rest = section.partition('<h4 class="code-header">')[2].partition("</h4>")
        if "stab unstable" not in rest.partition('class="docblock"')[0]:
            yield from member(html.unescape(re.sub(r"<[^>]*>", "", header)))


def of_source(source: Path, name: str) -> Iterator[tuple[str, str]]:
    """The public members in the file of a type, as it is without SIMD."""
    files = [file for file in source.rglob(f"{name.lower()}.rs") if file.parent.name != "features"]
    file = next((file for file in files if file.parent.name == "scalar"), files[0])
    for declaration in re.findall(r"^    pub ((?:const|fn) [^{=]*)", file.read_text(), re.MULTILINE):
        yield from member(declaration)


def of_trait(file: Path) -> Iterator[tuple[str, str]]:
    """The methods in the file of one of glam's traits."""
    for declaration in re.findall(r"^    (fn [^;{]*)", file.read_text(), re.MULTILINE):
        yield from member(declaration)


def main() -> None:
    sysroot = subprocess.check_output(["rustc", "--print", "sysroot"], text=True).strip()
    members = {
        name: of_std(Path(sysroot, f"share/doc/rust/html/std/{page}.html")) for name, page in PAGES.items()
    }
    members |= {name: of_source(Path(sys.argv[1]), name) for name in GLAM}
    members["f16"] = of_source(Path(sys.argv[2]), "binary16")
    members["FloatExt"] = of_trait(Path(sys.argv[1], "float.rs"))
    owners: dict[tuple[str, str], list[str]] = defaultdict(list)
    for owner, found in members.items():
        for key in set(found):
            owners[key].append(owner)
    groups: dict[tuple[str, str], list[str]] = defaultdict(list)
    for (receiver, name), types in sorted(owners.items()):
        groups[" ".join(types), receiver].append(name)
    print(
        "# Written by members.py. A line has owners, how their members take `self`, and the members' names."
    )
    for (heading, receiver), names in sorted(groups.items()):
        for line in textwrap.wrap(" ".join(names), 200):
            print(f"{heading} | {receiver} | {line}")


if __name__ == "__main__":
    main()
