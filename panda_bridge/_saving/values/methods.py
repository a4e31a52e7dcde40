"""The engine's and Python's methods that a file may name. They touch nothing but the scene."""

from __future__ import annotations

from collections import deque

from direct.actor.Actor import Actor
from direct.fsm.FSM import FSM
from direct.showbase.DirectObject import DirectObject
from direct.showbase.Messenger import Messenger
from panda3d.core import AudioSound, NodePath, PandaNode, TextNode
from panda3d.direct import CInterval

from dxmessaging import Message, MessageBus, Registration

from ..._inner_seam import Handle, work
from ...extension import GameObject, MessageAwareComponent, Scene

FUNCTIONS = {"print": print, "setattr": setattr, "await_one": work.await_one}
_ALLOWED: dict[type, str] = {
    NodePath: "hide show stash unstash remove_node detach_node reparent_to wrt_reparent_to look_at "
    "heads_up set_pos set_fluid_pos set_x set_y set_z set_hpr set_h set_p set_r set_quat set_scale "
    "set_sx set_sy set_sz set_pos_hpr set_color clear_color set_color_scale clear_color_scale "
    "set_alpha_scale set_transparency set_collide_mask set_tag clear_tag set_name set_light "
    "clear_light set_text set_shader_input set_tex_offset destroy",
    PandaNode: "set_into_collide_mask set_from_collide_mask set_color set_linear_velocity "
    "set_angular_velocity apply_central_impulse",
    TextNode: "set_text",
    Actor: "play loop stop pose set_play_rate cleanup",
    AudioSound: "play stop set_volume",
    FSM: "request demand force_transition request_next request_prev",
    CInterval: "pause resume finish",
    DirectObject: "ignore ignore_all",
    Messenger: "send",
    Message: "emit emit_at emit_from",
    MessageBus: "emit emit_at emit_from post",
    Registration: "remove",
    Handle: "cancel",
    GameObject: "destroy destroy_later add_component remove_component",
    MessageAwareComponent: " ".join(n for n in vars(MessageAwareComponent) if n[0] != "_"),
    Scene: "spawn emit_at_all emit_up emit_down",
    list: "append extend remove pop clear",
    deque: "append appendleft extend remove pop popleft clear",
    set: "add update discard remove clear",
    dict: "update pop setdefault clear __setitem__",
}
_NAMES = {cls: {name.replace("_", "") for name in names.split()} for cls, names in _ALLOWED.items()}


def is_allowed(cls: type, method: str) -> bool:
    """In either spelling: `remove_node` or `removeNode`."""
    name = method.replace("_", "").lower()
    return any(name in _NAMES.get(base, ()) for base in cls.__mro__)
