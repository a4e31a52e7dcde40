"""Recipes for Panda3D's intervals, which do not pickle."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from direct.interval import IntervalGlobal as engine
from direct.interval import LerpBlendHelpers
from direct.interval.Interval import Interval
from panda3d.core import LQuaternionf, LVecBase3f, LVecBase4f, NodePath, PandaNode
from panda3d.direct import CInterval, CLerpNodePathInterval, WaitInterval

from dxmessaging._for_bridge import do_nothing

from ..._inner_seam import work
from .recipes import Recipe, TakenApart

ANY_INTERVAL = (Interval, CInterval)
_GROUPS = (engine.Sequence, engine.Parallel, engine.ParallelEndTogether, engine.Track)
_BLENDS = ("noBlend", "easeIn", "easeOut", "easeInOut")  # in the order of the engine's numbers
_LERP_NAME = re.compile(r"Lerp((?:Pos|Hpr|Quat|Scale|Shear|ColorScale|Color)+)Interval")
# Two unlike values for each property that a lerp can set.
_THREE, _FOUR = (LVecBase3f(1, 2, 3), LVecBase3f(4)), (LVecBase4f(0.25), LVecBase4f(0.75))
_PROBES: dict[str, tuple[Any, Any]] = {
    **dict.fromkeys(("pos", "hpr", "scale", "shear"), _THREE),
    **dict.fromkeys(("color", "color_scale"), _FOUR),
    "quat": (LQuaternionf(1, 0, 0, 0), LQuaternionf(0, 0.6, 0.8, 0)),
}


def interval_parts(interval: Any) -> TakenApart | None:
    """None for a class that cannot be made again. A subclass of the game's may hold anything."""
    cls, state = type(interval), None
    if cls in _GROUPS:
        recipe, parts = cls.__name__, [[*interval.ivals], interval.phonyDuration]
    elif cls in (engine.Wait, WaitInterval):
        recipe, parts = "Wait", [interval.getDuration()]
    elif cls in (engine.Func, engine.FunctionInterval):
        recipe, parts = "Func", [interval.openEnded]
        state = [interval.function, [*interval.extraArgs], interval.kw]
    elif cls in (engine.LerpFunc, engine.LerpFunctionInterval):
        blend = next(n for n in _BLENDS if getattr(LerpBlendHelpers, n) is interval.blendType)
        recipe, parts = "LerpFunc", [interval.duration, blend]
        state = [interval.function, interval.fromData, interval.toData, [*interval.extraArgs]]
    elif cls is engine.ActorInterval:
        recipe, parts = "ActorInterval", _actor_parts(interval)
    elif cls in (engine.SoundInterval, work.Sound):
        names = "sound fLoop duration volume startTime node _seamlessLoop listenerNode cutOff"
        recipe, parts = cls.__name__, [vars(interval)[name] for name in names.split()]
    elif cls is engine.ProjectileInterval and not interval.collNode:
        start, *others = interval.trajectoryArgs
        is_flying = start is None and not interval.isStopped()
        recipe, parts = "Projectile", [interval.node, interval.startPos if is_flying else start]
        parts += others
    elif (match := _LERP_NAME.fullmatch(cls.__name__)) and _is_a_plain_lerp(interval):
        words = re.findall("ColorScale|[A-Z][a-z]+", match[1])
        recipe, parts = (
            "lerp",
            _lerp_parts(interval, [w.lower().replace("rs", "r_s") for w in words]),
        )
    else:
        return None
    # The engine numbers its own names, and an interval finishes another that has the same.
    name = None if re.search(r"-\d+\Z|\AWait\Z", interval.getName()) else interval.getName()
    return TakenApart(recipe, [name, interval.getDoneEvent() or "", *parts], state)


def _is_a_plain_lerp(lerp: Any) -> bool:
    """Not one whose ends are functions, which it calls as it begins."""
    return type(lerp).__module__.startswith("direct.") and not getattr(lerp, "paramSetup", 0)


def _actor_parts(interval: Any) -> list[Any]:
    actor, name = interval.actor, interval.animName
    wanted = {control.this for control in interval.controls}
    owners = [
        part
        for by_part in ([] if actor.is_empty() else actor.getAnimControlDict().values())
        for part, animations in by_part.items()
        if (found := animations.get(name)) and found.animControl
        if found.animControl.this in wanted
    ]
    settings = "loopAnim constrainedLoop duration startFrame endFrame playRate forceUpdate reverse"
    return [actor, name, [*dict.fromkeys(owners)], *map(vars(interval).get, settings.split())]


@contextmanager
def left_as_they_are(paths: list[NodePath]) -> Iterator[None]:
    """Undo what lerps do to these nodes in the block."""
    nodes = [NodePath.node(path) for path in paths]
    looks = [(PandaNode.get_transform(n), n.get_prev_transform(), n.get_state()) for n in nodes]
    try:
        yield
    finally:
        for node, (transform, previous, state) in zip(nodes, looks, strict=True):
            PandaNode.set_transform(node, transform)
            node.set_prev_transform(previous)
            node.set_state(state)


def lerped_nodes(interval: Any) -> list[NodePath]:
    if isinstance(interval, CLerpNodePathInterval):
        return [interval.get_node()]
    parts = interval if isinstance(interval, tuple | list) else getattr(interval, "ivals", ())
    return [path for part in parts for path in lerped_nodes(part)]


def _lerp_parts(lerp: Any, properties: list[str]) -> list[Any]:
    """The engine has no getter for a lerp's ends, so copies of it are run and the node is read."""
    node, other = NodePath(lerp.get_node()), NodePath(lerp.get_other())
    ends, bakes_in = {}, True
    with left_as_they_are([node]):
        for name in properties:
            space = (other,) if other and not name.startswith("color") else ()
            read = partial(getattr(NodePath, f"get_{name}"), node, *space)
            write = partial(getattr(NodePath, f"set_{name}"), node, *space)
            starts = []
            for value in _PROBES[name]:
                copy = _stopped_copy(lerp)
                write(value)
                copy.priv_initialize(0)
                starts.append(type(value)(read()))
            has_start = starts[0].almost_equal(starts[1], 0.01)
            if not has_start and not name.startswith("color"):
                write(_PROBES[name][0])  # a lerp that has baked in the second value undoes this
                copy.priv_step(0)
                bakes_in = not read().almost_equal(starts[0], 0.01)
            if name != "quat":  # from zero, so that the end is not rounded
                getattr(copy, f"set_start_{name}")(type(value)(0))
            copy.priv_finalize()
            ends[name] = starts[0] if has_start else None, type(value)(read())
        node.node().set_prev_transform(marker := node.get_transform().set_pos((7, 7, 7e7)))
        _stopped_copy(lerp).priv_initialize(0)
        is_fluid = "pos" in properties and node.get_prev_transform() == marker
    blend = _BLENDS[lerp.get_blend_type()]
    return [lerp.get_duration(), blend, bakes_in, is_fluid, node, other or None, ends]


def _stopped_copy(lerp: Any) -> Any:
    """`clear_to_initial` would stop the original, which has the same name."""
    copy = CLerpNodePathInterval(lerp)
    copy.set_done_event("")
    if not copy.is_stopped():
        copy.priv_finalize()
    return copy


def _make_lerp(
    name: str | None,
    duration: float,
    blend: Any,
    bakes_in: bool,
    is_fluid: bool,
    node: NodePath,
    other: NodePath | None,
    ends: dict[str, Any],
) -> Any:
    """Of the engine's class for those properties, by which it is known when it is saved again."""
    title = "".join(each.title().replace("_", "") for each in ends if each in _PROBES)
    lerp = (cls := getattr(engine, f"Lerp{title}Interval")).__new__(cls)
    if blend not in _BLENDS or NodePath.is_empty(node):
        raise TypeError("A lerp needs a node and one of the engine's blend types.")
    engine.LerpNodePathInterval.__init__(
        lerp, name, duration, blend, bakes_in, is_fluid, node, other
    )
    lerp.paramSetup = 0
    for each, (start, end) in ends.items():
        getattr(lerp, f"set_end_{each}")(end)
        if start is not None:
            getattr(lerp, f"set_start_{each}")(start)
    return lerp


def _make_group(cls: Any, name: str | None, parts: list[Any], duration: float) -> Any:
    return cls(*parts, name=name, duration=duration)


def _fill_func(interval: Any, function: Any, args: list[Any], keywords: dict[str, Any]) -> None:
    interval.function, interval.extraArgs, interval.kw = _callable(function), [*args], {**keywords}


def _fill_lerp_func(interval: Any, function: Any, start: Any, end: Any, args: list[Any]) -> None:
    interval.function, interval.extraArgs = _callable(function), [*args]
    interval.fromData, interval.toData = start, end


def _callable(function: Any) -> Any:
    if not callable(function):
        raise TypeError(f"An interval cannot call {function!r:.80}.")
    return function


def _make_actor_interval(name: str | None, actor: Any, anim: str, parts: Any, *rest: Any) -> Any:
    loops, is_constrained, duration, first, last, rate, forces_update, is_reversed = rest
    if not hasattr(actor, "getAnimControls"):  # the Actor has been removed
        return engine.Wait(duration)
    interval = engine.ActorInterval(
        actor, anim, loops, is_constrained, duration, None, None, first, last, rate, name,
        forces_update, parts or None,
    )  # fmt: skip
    interval.reverse = is_reversed
    return interval


def _make_sound(cls: Any, name: Any, sound: Any, loops: bool, duration: float, *rest: Any) -> Any:
    return cls(sound, loops, duration, name, *rest)


def _make_projectile(name: str | None, *parts: Any) -> Any:
    return engine.ProjectileInterval(*parts, *[name])


def _with_done_event(make: Any, name: str | None, done_event: str, *parts: Any) -> Any:
    interval = make(name, *parts)
    if done_event:
        interval.setDoneEvent(done_event)
    return interval


_MAKERS: dict[str, Any] = {
    **{cls.__name__: partial(_make_group, cls) for cls in _GROUPS},
    "Wait": lambda name, duration: engine.Wait(duration),
    "Func": lambda name, is_open: engine.Func(do_nothing, name=name, openEnded=is_open),
    "LerpFunc": lambda name, duration, blend: engine.LerpFunc(
        do_nothing, duration, blendType=blend, name=name
    ),
    "ActorInterval": _make_actor_interval,
    **{cls.__name__: partial(_make_sound, cls) for cls in (engine.SoundInterval, work.Sound)},
    "Projectile": _make_projectile,
    "lerp": _make_lerp,
}
_FILLERS = {"Func": _fill_func, "LerpFunc": _fill_lerp_func}
INTERVAL_RECIPES = {
    name: Recipe(partial(_with_done_event, make), _FILLERS.get(name))  # type: ignore[arg-type]
    for name, make in _MAKERS.items()
}
