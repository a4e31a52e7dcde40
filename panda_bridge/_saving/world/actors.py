"""An Actor's animations, blends and exposed joints."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

from panda3d.core import CharacterJoint, NodePath

from ..._inner_seam import animations, controls_of
from ..format import SavedActor, SavedAnimation, SavedJoint


def _bundles_of(actor: Any) -> dict[str, Any]:
    """The skeleton of each part, by its level of detail and its name."""
    parts = actor.getPartBundleDict().items()
    return {f"{lod}/{name}": part.getBundle() for lod, each in parts for name, part in each.items()}


def _joints_of(bundle: Any) -> Iterator[Any]:
    groups = [bundle]
    for group in groups:  # which grows meanwhile
        groups += group.get_children()
        if type(group) is CharacterJoint:
            yield group


def note_actor(actor: Any, name_of: Callable[[NodePath], str]) -> SavedActor:
    """`name_of` gives the name in the file of a node that follows a joint, or else ""."""
    saved = SavedActor()
    for part, bundle in _bundles_of(actor).items():
        saved.blends[part] = bundle.anim_blend_flag, bundle.frame_blend_flag, bundle.blend_type
        for joint in _joints_of(bundle):
            followers = (False, joint.get_net_transforms()), (True, joint.get_local_transforms())
            for is_local, paths in followers:
                names = filter(None, map(name_of, paths))
                saved.joints += [SavedJoint(part, joint.name, name, is_local) for name in names]
    for lod, parts in actor.getAnimControlDict().items():
        for part, clips in parts.items():
            for clip, entry in clips.items():
                if (control := entry.animControl) is not None:
                    control.wait_pending()
                    effect = control.get_part().get_control_effect(control)
                    record: Any = animations.record_of(control)
                    saved.animations.append(SavedAnimation(lod, part, clip, effect, *record))
    return saved


def restore_actor(actor: Any, saved: SavedActor, find: Callable[[str], NodePath | None]) -> None:
    """An animation, a part or a joint that the Actor no longer has is left out."""
    bundles, clips = _bundles_of(actor), actor.getAnimControlDict()
    flags = {
        part: (each.anim_blend_flag, each.frame_blend_flag, each.blend_type)
        for part, each in bundles.items()
    }
    for control in controls_of(actor):
        control.stop()
    for bundle in bundles.values():
        bundle.anim_blend_flag = True  # so that starting one animation stops no other
        bundle.clear_control_effects()
    for each in saved.animations:
        parts = clips.get(each.lod, {})
        # A subpart is listed only once it has played, and takes its clips from its whole part.
        subpart = vars(actor)["_Actor__subpartDict"].get(each.part)
        if each.clip in parts.get(subpart.truePartName if subpart else each.part, ()):
            for control in actor.getAnimControls(each.clip, each.part, each.lod, False):
                record = each.mode, each.frames, each.progress, each.rate
                animations.restore(control, animations.AnimationRecord(*record))
                control.get_part().set_control_effect(control, each.effect)
    for part, bundle in bundles.items():
        blend = saved.blends.get(part, flags[part])
        bundle.anim_blend_flag, bundle.frame_blend_flag, bundle.blend_type = blend
    for exposed in saved.joints:
        joint = bundles[exposed.part].find_child(exposed.joint) if exposed.part in bundles else None
        if type(joint) is CharacterJoint and (path := find(exposed.node)) is not None:
            (joint.add_local_transform if exposed.local else joint.add_net_transform)(path.node())
