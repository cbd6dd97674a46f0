#!/usr/bin/env python3
"""Writes a Mitsuba 3 scene.xml beside each pbrt-v4 file, so that Mitsuba and raywarp can render one scene.

It knows only as much of the format as Benedikt Bitterli's scenes use, and refuses the rest. The geometry,
camera and lights stay. Each material becomes Mitsuba's nearest, so the image differs a little from pbrt's.
"""

import argparse
import re
import sys
import xml.etree.ElementTree as ET
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

import mitsuba as mi
import numpy as np

# A surface that is no rougher than this becomes Mitsuba's smooth model.
SMOOTH = 0.001
# Mitsuba starts a ray at least 0.00009 units off its surface, which in a scene in metres steps over thin
# parts. Enlarging the whole scene prevents that, and changes nothing else in the image.
SCALE = 100
TOKEN = re.compile(r'"[^"]*"|#.*|[\[\]]|[^\s"\[\]#]+')


@dataclass
class Directive:
    """One statement of a pbrt file."""

    name: str
    line: int
    # The strings and numbers before the first parameter.
    arguments: list[str] = field(default_factory=list)
    # The type and the values of each parameter, by its name.
    parameters: dict[str, tuple[str, list[str]]] = field(default_factory=dict)

    def values(self, name: str) -> list[str]:
        return self.parameters[name][1]

    def text(self, name: str, default: str | None = None) -> str:
        """A parameter's values with spaces between. It must be present unless there is a default."""
        return " ".join(self.values(name)) if name in self.parameters or default is None else default


@dataclass(frozen=True)
class State:
    """What `AttributeBegin` saves."""

    transform: np.ndarray
    material: ET.Element | None = None
    radiance: str | None = None
    is_reversed: bool = False


def parse(text: str) -> Iterator[Directive]:
    directive, values = None, list[str]()
    for line, words in enumerate(text.splitlines(), 1):
        for token in TOKEN.findall(words):
            if token[0].isupper():
                if directive:
                    yield directive
                directive = Directive(token, line)
                values = directive.arguments
            elif directive and (declaration := re.fullmatch(r'"(\w+) (\w+)"', token)):
                values = []
                directive.parameters[declaration[2]] = (declaration[1], values)
            elif token[0] not in "#[]":
                values.append(token.strip('"'))
    if directive:
        yield directive


def plugin(parent: ET.Element, tag: str, kind: str, **properties: tuple[str, object]) -> ET.Element:
    """Adds a plugin, with the XML tag and the value of each of its properties."""
    element = ET.SubElement(parent, tag, type=kind)
    for name, (property_tag, value) in properties.items():
        ET.SubElement(element, property_tag, name=name, value=str(value))
    return element


def place(element: ET.Element, matrix: np.ndarray) -> None:
    transform = ET.SubElement(element, "transform", name="to_world")
    ET.SubElement(transform, "matrix", value=" ".join(map(str, matrix.ravel())))


def latitude_longitude(square: np.ndarray, to_world: np.ndarray) -> np.ndarray:
    """Resamples pbrt's equal-area map of the sphere (Clarberg, 2008) as Mitsuba's map in world space."""
    size = len(square)
    down, around = np.pi / size * (np.indices((size, 2 * size)) + 0.5)
    world = np.stack([np.sin(down) * np.sin(around), np.cos(down), -np.sin(down) * np.cos(around)])
    x, y, z = np.tensordot(np.linalg.inv(to_world[:3, :3]), world, 1)
    radius = np.sqrt(np.maximum(1 - abs(z), 0))
    v = radius * np.arctan2(abs(y), abs(x)) * 2 / np.pi
    u, v = np.where(z < 0, [1 - v, 1 - radius + v], [radius - v, v])
    column, row = ((np.copysign([u, v], [x, y]) + 1) / 2 * size).astype(int).clip(0, size - 1)
    return np.asarray(square[row, column])


class Converter:
    def __init__(self, folder: Path) -> None:
        self.folder, self.scene = folder, ET.Element("scene", version="3.0.0")
        self.sensor = plugin(self.scene, "sensor", "perspective", fov_axis=("string", "smaller"))
        # Pixels at the border sample beyond the film in pbrt and in raywarp. Mitsuba must be told to.
        self.film = plugin(self.sensor, "film", "hdrfilm", sample_border=("boolean", "true"))
        plugin(self.sensor, "sampler", "independent")
        self.state, self.saved = State(np.eye(4)), list[State]()
        self.textures, self.materials = dict[str, str](), dict[str, ET.Element]()

    def take(self, directive: Directive) -> None:
        state, text = self.state, directive.text
        match directive.name, *directive.arguments:
            case ["AttributeBegin" | "TransformBegin"]:
                self.saved.append(state)
            case ["AttributeEnd"]:
                self.state = self.saved.pop()
            case ["TransformEnd"]:
                self.state = replace(state, transform=self.saved.pop().transform)
            case ["Transform", *columns]:
                self.state = replace(state, transform=np.array(columns, float).reshape(4, 4).T)
            case ["ConcatTransform", *columns]:
                self.concatenate(np.array(columns, float).reshape(4, 4).T)
            case ["Rotate", angle, *axis]:
                self.concatenate(
                    np.array(mi.Transform4f().rotate(list(map(float, axis)), float(angle)).matrix)
                )
            case ["ReverseOrientation"]:
                self.state = replace(state, is_reversed=not state.is_reversed)
            case ["WorldBegin"]:
                self.state = State(np.eye(4))
            case ["Sampler", _]:
                pass
            case ["Integrator", _]:
                # pbrt counts a path's bounces, and Mitsuba its segments.
                plugin(self.scene, "integrator", "path", max_depth=("integer", int(text("maxdepth")) + 1))
            case ["Camera", "perspective"]:
                ET.SubElement(self.sensor, "float", name="fov", value=text("fov"))
                ET.SubElement(self.sensor, "float", name="far_clip", value="1e9")
                to_world = np.linalg.inv(state.transform) @ np.diag([-1, 1, 1, 1])
                to_world[:3, 3] *= SCALE
                place(self.sensor, to_world)
            case ["Film", "rgb"]:
                ET.SubElement(self.film, "integer", name="width", value=text("xresolution"))
                ET.SubElement(self.film, "integer", name="height", value=text("yresolution"))
            case ["PixelFilter", "triangle"]:
                plugin(self.film, "rfilter", "tent", radius=("float", text("xradius")))
            case ["Texture", name, "spectrum", "imagemap"]:
                self.textures[name] = text("filename")
            case ["Texture", _, "float", _]:
                pass  # These scenes use them for bumps alone, which are left out.
            case ["MakeNamedMaterial", name]:
                self.materials[name] = self.material(text("type"), directive)
            case ["NamedMaterial", name]:
                self.state = replace(state, material=self.materials[name])
            case ["Material", kind]:
                self.state = replace(state, material=self.material(kind, directive))
            case ["AreaLightSource", "diffuse"]:
                self.state = replace(state, radiance=text("L"))
            case ["LightSource", "distant"]:
                start, end = (np.array(directive.values(name), float) for name in ("from", "to"))
                direction = " ".join(map(str, state.transform[:3, :3] @ (end - start)))
                properties = {"irradiance": ("rgb", text("L")), "direction": ("vector", direction)}
                plugin(self.scene, "emitter", "directional", **properties)
            case ["LightSource", "infinite"]:
                square, name = np.array(mi.Bitmap(str(self.folder / text("filename")))), "environment.exr"
                mi.Bitmap(latitude_longitude(square, state.transform)).write(str(self.folder / name))
                plugin(self.scene, "emitter", "envmap", filename=("string", name))
            case ["Shape", "plymesh"]:
                self.shape(text("filename"))
            case ["Shape", "trianglemesh"]:
                self.shape(self.write_mesh(directive))
            case _:
                raise ValueError("it is not supported")

    def concatenate(self, matrix: np.ndarray) -> None:
        self.state = replace(self.state, transform=self.state.transform @ matrix)

    def material(self, kind: str, directive: Directive) -> ET.Element:
        """Adds a material, and gives a reference to it."""
        alpha = float(directive.text("uroughness", directive.text("roughness", "0")))
        if directive.text("remaproughness", "true") == "true":
            alpha **= 0.5
        prefix, properties = "", dict[str, tuple[str, object]]()
        if alpha > SMOOTH:
            prefix, properties = "rough", {"distribution": ("string", "ggx"), "alpha": ("float", alpha)}
        if kind in ("dielectric", "coateddiffuse"):
            properties |= {"int_ior": ("float", directive.text("eta", "1.5")), "ext_ior": ("float", 1)}
        if kind == "dielectric":
            outer = plugin(self.scene, "bsdf", prefix + kind, **properties)
        else:
            outer = plugin(self.scene, "bsdf", "twosided")
            if kind == "diffuse":
                self.reflectance(plugin(outer, "bsdf", kind), "reflectance", directive)
            elif kind == "coateddiffuse":
                plastic = plugin(
                    outer, "bsdf", prefix + "plastic", nonlinear=("boolean", "true"), **properties
                )
                self.reflectance(plastic, "diffuse_reflectance", directive)
            elif kind == "conductor" and (metal := re.fullmatch(r"metal-(\w+)-eta", directive.text("eta"))):
                plugin(outer, "bsdf", prefix + kind, material=("string", metal[1]), **properties)
            elif kind == "conductor":
                properties |= {name: ("rgb", directive.text(name)) for name in ("eta", "k")}
                plugin(outer, "bsdf", prefix + kind, **properties)
            else:
                raise ValueError(f"the material {kind} is not supported")
        outer.set("id", f"line-{directive.line}")
        return ET.Element("ref", id=outer.attrib["id"])

    def reflectance(self, bsdf: ET.Element, name: str, directive: Directive) -> None:
        kind, values = directive.parameters.get("reflectance", ("rgb", ["0.5"]))
        if kind == "texture":
            plugin(bsdf, "texture", "bitmap", filename=("string", self.textures[values[0]])).set("name", name)
        else:
            ET.SubElement(bsdf, "rgb", name=name, value=" ".join(values))

    def write_mesh(self, directive: Directive) -> str:
        """Writes a `trianglemesh` as a PLY file, and gives its name."""
        points, normals, uvs, faces = (
            np.array(directive.values(name), float).reshape(-1, width)
            for name, width in [("P", 3), ("N", 3), ("uv", 2), ("indices", 3)]
        )
        # pbrt faces a triangle the way of its normals, and Mitsuba by the order of its corners.
        faces = faces.astype(int)
        a, b, c = points[faces.T]
        is_reversed = (np.cross(b - a, c - a) * normals[faces[:, 0]]).sum(axis=1) < 0
        faces[is_reversed] = faces[is_reversed, ::-1]
        lines = ["ply", "format ascii 1.0", f"element vertex {len(points)}"]
        lines += [f"property float {name}" for name in ("x", "y", "z", "nx", "ny", "nz", "u", "v")]
        lines += [f"element face {len(faces)}", "property list uchar int vertex_indices", "end_header"]
        lines += [" ".join(map(str, vertex)) for vertex in np.hstack([points, normals, uvs])]
        lines += [" ".join(map(str, [3, *face])) for face in faces]
        name = f"line-{directive.line}.ply"
        (self.folder / name).write_text("\n".join(lines) + "\n", encoding="ascii")
        return name

    def write_reversed(self, file: str) -> str:
        """Writes a PLY file inside out, and gives its name. Mitsuba cannot merge `flip_normals` meshes."""
        mesh = mi.load_dict({"type": "ply", "filename": str(self.folder / file)})
        arrays, name = mi.traverse(mesh), f"reversed-{Path(file).name}"
        arrays["faces"] = np.array(arrays["faces"]).reshape(-1, 3)[:, ::-1].ravel()
        arrays["vertex_normals"] = -np.array(arrays["vertex_normals"])
        mesh.write_ply(str(self.folder / name))
        return name

    def shape(self, file: str) -> None:
        file = self.write_reversed(file) if self.state.is_reversed else file
        shape = plugin(
            self.scene, "shape", "ply", filename=("string", file), flip_tex_coords=("boolean", "true")
        )
        place(shape, np.diag([SCALE, SCALE, SCALE, 1]) @ self.state.transform)
        if self.state.material is not None:
            shape.append(self.state.material)
        if self.state.radiance is not None:
            plugin(shape, "emitter", "area", radiance=("rgb", self.state.radiance))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path, metavar="FILE.pbrt")
    options = parser.parse_args()
    mi.set_variant("scalar_rgb")
    mi.set_log_level(mi.LogLevel.Error)
    for file in options.files:
        converter, output = Converter(file.parent), file.with_name("scene.xml")
        if output.exists():
            sys.exit(f"{output} exists already")
        for directive in parse(file.read_text(encoding="utf-8")):
            try:
                converter.take(directive)
            except (KeyError, ValueError) as error:
                sys.exit(f"{file}:{directive.line}: cannot convert {directive.name}: {error!r}")
        ET.indent(converter.scene)
        ET.ElementTree(converter.scene).write(output, encoding="utf-8")


if __name__ == "__main__":
    main()
