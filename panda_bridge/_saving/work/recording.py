"""Notes the owned work of the saved components."""

from __future__ import annotations

from typing import Any

from dxmessaging._for_bridge import name_of

from ..._inner_seam import Attachment, Handle, work
from ..format import Work
from ..values.layouts import items_of
from ..values.packing import Packer


def cancelled_by(function: Any) -> object:
    """The work whose `cancel` a function is, or None."""
    return function.__self__ if getattr(function, "__func__", None) is Handle.cancel else None


def method_name(function: Any, component: object, packer_layouts: Any) -> str | None:
    """If the function is one of the component's own methods."""
    is_own = getattr(function, "__self__", None) is component
    name: str | None = (
        packer_layouts[type(component)].methods.get(function.__func__) if is_own else None
    )
    return name


def note_work(
    attachments: list[Attachment], packer: Packer, warnings: dict[str, None]
) -> list[Work]:
    found = [(each, owner) for owner in attachments for each in work.owned_by(owner)]
    found.sort(key=lambda each: work.age_of(each[0]))
    saved = []
    for handle, owner in found:
        if type(handle) is work.Hold and _can_hold(handle, owner, packer):
            saved.append(Work(packer.name(owner.component), **work.record_of(handle)))
        elif type(handle) is work.Timer:
            record = work.record_of(handle)
            function = record.pop("function")
            method = method_name(function, owner.component, packer.layouts)
            cancels = packer.work.get(cancelled_by(function))
            if method is None and cancels is None:
                warnings.setdefault(
                    f"{owner.blueprint.cls.__name__}'s timer on {name_of(function)} is not saved. "
                    "Give it one of the component's own methods, as in call_later(1, self.heal, 5)."
                )
                continue
            saved.append(Work(packer.name(owner.component), method, cancels=cancels, **record))
        else:
            continue
        packer.work[handle] = len(packer.work)
    return saved


def pack_arguments(saved: list[Work], packer: Packer) -> None:
    for each in saved:
        label = f"An argument of the timer on {each.method}"
        each.args = [packer.pack_or_note(value, label, "Give it only data.") for value in each.args]


def _can_hold(hold: Handle[Any], owner: Attachment, packer: Packer) -> bool:
    """One that only a coroutine or a lambda would let go of must not come back."""
    layout, others = packer.layouts[owner.blueprint.cls], work.owned_by(owner)
    values = [v for name, v in layout.attributes_of(owner.component).items() if layout[name]]
    timers = [work.record_of(each) for each in others if type(each) is work.Timer]
    values += [
        each for timer in timers for each in (cancelled_by(timer["function"]), timer["args"])
    ]
    if any(each is hold for value in values for each in items_of(value)):
        return True
    has_lambdas = not all(
        method_name(t["function"], owner.component, packer.layouts) for t in timers
    )
    return not (has_lambdas or any(isinstance(each, work.Routine) for each in others))
