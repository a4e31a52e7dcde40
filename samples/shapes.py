"""Procedural models, textures and lights. Nothing here is about messages."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import pairwise

from direct.showbase.ShowBase import ShowBase
from panda3d.core import (
    AmbientLight,
    AntialiasAttrib,
    DirectionalLight,
    Geom,
    GeomNode,
    GeomTriangles,
    GeomVertexData,
    GeomVertexFormat,
    GeomVertexWriter,
    LColor,
    Material,
    NodePath,
    PNMImage,
    SamplerState,
    Texture,
    TransparencyAttrib,
    Vec3,
)

Colour = LColor | tuple[float, float, float, float]
Face = Sequence[Vec3]
_CORNER_UVS = ((0, 0), (1, 0), (1, 1), (0, 1))


def mesh(faces: Iterable[Face], colour: Colour, smooth: bool = False) -> NodePath:
    """Convex faces, anticlockwise from outside. `smooth` shades them as a ball."""
    data = GeomVertexData("mesh", GeomVertexFormat.get_v3n3t2(), Geom.UH_static)
    vertex, normal, uv = (GeomVertexWriter(data, name) for name in ("vertex", "normal", "texcoord"))
    triangles = GeomTriangles(Geom.UH_static)
    for face in faces:
        first = vertex.get_write_row()
        facing = (face[1] - face[0]).cross(face[2] - face[0]).normalized()
        for index, corner in enumerate(face):
            vertex.add_data3(corner)
            normal.add_data3(corner.normalized() if smooth else facing)
            uv.add_data2(*_CORNER_UVS[index % 4])
            if index > 1:
                triangles.add_vertices(first, first + index - 1, first + index)
    geom, node = Geom(data), GeomNode("mesh")
    geom.add_primitive(triangles)
    node.add_geom(geom)
    path = NodePath(node)
    paint = Material()  # the software renderer would apply a plain colour twice
    paint.diffuse = paint.ambient = LColor(*colour)
    path.set_material(paint)
    return path


def box(size: Vec3, colour: Colour) -> NodePath:
    """Centred on its origin."""
    axes = [Vec3(size.x / 2, 0, 0), Vec3(0, size.y / 2, 0), Vec3(0, 0, size.z / 2)]
    faces = []
    for index, out in enumerate(axes):
        across, up = axes[index - 2], axes[index - 1]
        face = [out - across - up, out + across - up, out + across + up, out - across + up]
        faces += [face, [-corner for corner in reversed(face)]]
    return mesh(faces, colour)


def _ring(radius: float, z: float, sides: int) -> list[Vec3]:
    turns = (math.tau * side / sides for side in range(sides))
    return [Vec3(radius * math.cos(turn), radius * math.sin(turn), z) for turn in turns]


def gem(radius: float, height: float, colour: Colour, sides: int = 6) -> NodePath:
    ring, tip = _ring(radius, 0, sides), Vec3(0, 0, height / 2)
    upper = [(ring[side - 1], ring[side], tip) for side in range(sides)]
    return mesh([*upper, *((b, a, -tip) for a, b, _ in upper)], colour)


def disc(radius: float, height: float, colour: Colour) -> NodePath:
    """Standing on its origin."""
    low, high = _ring(radius, 0, 32), _ring(radius, height, 32)
    return mesh([high, *((low[i - 1], low[i], high[i], high[i - 1]) for i in range(32))], colour)


def ball(radius: float, colour: Colour, stripe: Colour) -> NodePath:
    """With stripes, so that it is seen to roll."""
    angles = [math.pi * (band / 12 - 0.5) for band in range(13)]
    rings = [_ring(radius * math.cos(angle), radius * math.sin(angle), 24) for angle in angles]
    path = NodePath("ball")
    for parity, paint in enumerate((colour, stripe)):
        faces = [
            (low[i - 1], low[i], high[i], high[i - 1])
            for low, high in pairwise(rings)
            for i in range(24)
            if i // 4 % 2 == parity
        ]
        mesh(faces, paint, smooth=True).reparent_to(path)
    return path


def spiky(radius: float, colour: Colour) -> NodePath:
    path = ball(radius * 0.55, (0.2, 0.05, 0.1, 1), (0.2, 0.05, 0.1, 1))
    for heading, pitch in ((0, 0), (0, 60), (60, 60), (120, 60), (180, 60), (240, 60), (300, 60)):
        spike = gem(radius * 0.42, radius * 2.3, colour, sides=4)
        spike.set_hpr(heading, pitch, 0)
        spike.reparent_to(path)
    return path


def tiles(width: float, depth: float, tile: float, colour: Colour) -> NodePath:
    """A floor of single tiles, since the software renderer lights only corners."""
    faces = [
        [Vec3((x + u) * tile - width / 2, (y + v) * tile - depth / 2, 0) for u, v in _CORNER_UVS]
        for x in range(round(width / tile))
        for y in range(round(depth / tile))
    ]
    floor = mesh(faces, colour)
    floor.set_texture(framed_texture())
    return floor


def shadow(radius: float) -> NodePath:
    """A soft blob to lay on the ground."""
    blob = mesh([[Vec3(u * 2 - 1, v * 2 - 1, 0) * radius for u, v in _CORNER_UVS]], (0, 0, 0, 1))
    blob.set_texture(_spot_texture())
    blob.set_transparency(TransparencyAttrib.M_alpha)
    blob.set_light_off()
    blob.set_color(0, 0, 0, 0.55)
    blob.set_depth_write(False)
    blob.set_z(0.03)
    return blob


def glow(parent: NodePath, radius: float, colour: Colour) -> NodePath:
    """A see-through circle just above the ground, which the pointer passes through."""
    circle = mesh([_ring(radius, 0.2, 40)], colour)
    circle.reparent_to(parent)
    circle.set_light_off()
    circle.set_material_off(1)
    circle.set_color(colour)
    circle.set_transparency(TransparencyAttrib.M_alpha)
    circle.set_depth_write(False)
    circle.set_collide_mask(0)
    return circle


@cache
def framed_texture() -> Texture:
    """A grey panel with a bevel, to be tinted as a floor tile or the side of a crate."""
    image = PNMImage(64, 64, 3)
    for x in range(64):
        for y in range(64):
            edge = min(x, y, 63 - x, 63 - y)
            grain = 0.015 * math.sin(y * 1.7 + math.sin(x * 0.3))
            image.set_xel(x, y, 0.62 if edge < 1 else 1 if edge < 4 else 0.86 + grain + y / 900)
    return _texture(image)


@cache
def _spot_texture() -> Texture:
    image = PNMImage(64, 64, 4)
    image.render_spot((1, 1, 1, 1), (1, 1, 1, 0), 0.3, 1)
    return _texture(image)


def _texture(image: PNMImage) -> Texture:
    texture = Texture()
    texture.load(image)
    texture.set_minfilter(SamplerState.FT_linear_mipmap_linear)
    return texture


def light_up(base: ShowBase) -> None:
    base.set_background_color(0.07, 0.09, 0.16, 1)
    base.render.set_antialias(AntialiasAttrib.M_multisample)
    ambient = AmbientLight("ambient")
    ambient.set_color((0.42, 0.44, 0.54, 1))
    base.render.set_light(base.render.attach_new_node(ambient))
    for hpr, colour in (
        ((-35, -55, 0), (0.78, 0.72, 0.6, 1)),
        ((110, -20, 0), (0.12, 0.16, 0.26, 1)),
    ):
        light = DirectionalLight("sun")
        light.set_color(colour)
        path = base.render.attach_new_node(light)
        path.set_hpr(*hpr)
        base.render.set_light(path)
