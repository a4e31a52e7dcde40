"""`load_game`. A load is an ordinary life for what it builds, and the file has the last word."""

from __future__ import annotations

import random
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from operator import attrgetter

from dxmessaging._for_bridge import brief
from dxmessaging.codec import CodecError

from .._inner_seam import Attachment, ClockRecord, GameLoaded, SceneState, head_of, state_of
from ..extension import Scene, attempt, raise_first
from . import files
from .building import Builder
from .checking import faults_of, random_state
from .clearing import Clearing
from .files import SaveError
from .format import Game
from .ledger import ledger_of
from .network import restore_network
from .news import NewsLoader
from .patches.renaming import Renaming
from .patches.rewriting import Rewriter
from .saving import no_collections
from .selection import Selection
from .values.attributes import AsBuilt, warnings_of_stand_ins
from .values.stored import node_name_in, swap_references
from .values.unpacking import Classes, SceneUnpacker
from .work.format_1 import OldWorkLoader
from .work.restoring import WorkLoader
from .work.unowned import warnings_of_lost_lerps

_MOST_ROUNDS = 8  # of removing what hooks have spawned or begun meanwhile


def load_game(
    scene: Scene,
    file: files.File,
    *,
    migrate: files.Migrate | None = None,
    renamed: Mapping[str, str | None] | None = None,
) -> None:
    """Replace all that is spawned with what a path or a binary file holds.

    `migrate(data, version)` may first change the file's plain data, or return other data. Then
    `renamed` gives each old kind, class, field, method or node its new name, or None to drop it.
    Raises SaveError with the causes that it has found, and leaves the game as it was.
    """
    state = state_of(scene, "load_game")
    if state.names.building or state.is_removing:
        raise SaveError(
            "A game cannot be loaded from a kind, or while a node is being removed. Post a "
            "message, and load when that is heard."
        )
    if scene.loading:
        return  # a `start` that enters a room is running again, and the file says which are there
    data = files.read(file)
    with no_collections():
        game, renaming = files.from_bytes(data, migrate), None
        if renamed is not None:
            renaming = Renaming(Renaming.checked(renamed), game, scene.kinds)
            Rewriter(game, renaming).run()
        load = _Load(scene, state, game, files.digest_of(data), renaming)
        load.run()
        texts, errors = load.builder.warnings, load.errors
        load.let_go()
    for text in texts:
        warnings.warn(text, RuntimeWarning, stacklevel=2)
    raise_first(errors)


class _Load:
    """An error in a kind or an `awake` ends it. Those of other hooks go to `errors`."""

    def __init__(
        self, scene: Scene, state: SceneState, game: Game, digest: bytes, renaming: Renaming | None
    ) -> None:
        self._scene, self._state, self._game, self._digest = scene, state, game, digest
        self.errors: list[BaseException] = []
        self._classes = Classes(scene)
        self.builder = Builder(scene, state, game, self._classes, self.errors, renaming)
        self._clearing = Clearing(scene, state, self.errors)
        self._work = (
            OldWorkLoader(game, self.builder, self.errors)
            if game.format == 1
            else WorkLoader(game, scene, state, self.builder, self.errors)
        )

    def run(self) -> None:
        """The six steps of a load."""
        scene, state, builder, errors = self._scene, self._state, self.builder, self.errors

        # 1. Check the file. The posts that are waiting belong to the old game.
        if faults := faults_of(self._game, self._classes, scene):
            raise SaveError(files.NOT_LOADED, faults)
        scene.bus.flush()
        old = Selection.replaced_by(self._game, self._digest, scene, state)
        if old.room is not None:
            old.note_references(state)
        news = NewsLoader(self._game, self._classes, scene, state, errors)

        is_room = self._game.scene is None
        with state.loading(), state.host.loading(is_room) if state.host else nullcontext():
            # 2. Put the running spawns aside, and build the saved ones.
            with self._undone_if_it_fails(old, news):
                self._set_the_clock()
                news.keep_for_the_kinds()
                builder.build()
                builder.try_the_references()

            # 3. Remove the old spawns. The new ones get their attributes and news, and start.
            self._clearing.remove_the_old(self._deliver_posts)
            with self._clearing.protecting(builder):
                builder.finder.forget_outside_nodes()
                as_built = AsBuilt(builder.matched if builder.has_dead else ())
                self._work.set_attributes(builder.new_unpacker(), is_final=False)
                as_built.note_the_saved()
                news.give_to_the_built(builder)
                self._start_the_started()
                self._work.begin_again()

                # 4. Remove what had died, and whatever the file does not list.
                builder.finish_parents()
                as_built.put_back_the_untouched()
                self._clearing.remove_the_dead(builder)
                news.give_what_has_changed(builder)
                self._remove_the_unlisted()

            # 5. Set all from the file, over whatever the hooks have done.
            builder.place(is_final=True)
            unpacker = self._work.restore_with_attributes()
            builder.resume_overlaps_and_removals()
            news.restore(builder, unpacker)
            if state.host is not None:
                attempt(errors, restore_network, self._game, state.host, builder.finder, unpacker)
            self._set_the_clock()
            self._set_random()
            self._note_the_ids(old)
            self._revive_references(unpacker)

        # 6. Tell the game. What it draws from `random` meanwhile does not count.
        if self._game.scene is not None:
            attempt(errors, scene.bus.emit, GameLoaded())
        news.give_to_the_rest()
        for attachment in _in_turn(builder.attachments_with_on_load()):
            if attachment.component is not None:
                attempt(errors, attachment.component.on_load)
        builder.warnings |= dict.fromkeys(warnings_of_stand_ins(unpacker))
        builder.warnings |= dict.fromkeys(warnings_of_lost_lerps(self._game, builder.finder))
        self._set_random()

    @contextmanager
    def _undone_if_it_fails(self, old: Selection, news: NewsLoader) -> Iterator[None]:
        """Only building shows whether a kind will raise, so the running game waits aside."""
        state, clearing = self._state, self._clearing
        clock, earlier_random = state.clock_record(), random.getstate()
        clearing.put_aside(old.keys, self.builder.riders())
        try:
            with state.noting_failed_kinds() as failures:
                self._deliver_posts()  # what the last posts have led to
                yield
                self._deliver_posts()
        except BaseException as error:
            attempt([], clearing.remove_what_was_built, failures, self.builder.finder.heads)
            self._deliver_posts()
            state.restore_clock(clock)
            clearing.bring_back()
            news.put_back(old.keys)
            random.setstate(earlier_random)
            if not isinstance(error, Exception):
                raise
            if type(error) is SaveError and error.faults:
                raise
            cause = (
                str(error) if type(error) is SaveError else f"Building it raised {brief(error)}."
            )
            raise SaveError(files.NOT_LOADED, [cause]) from error

    def _deliver_posts(self) -> None:
        """Now, so that none reaches the loaded game. Around a room, the posts can wait."""
        if self._game.scene is not None:
            attempt(self.errors, self._scene.bus.flush)

    def _start_the_started(self) -> None:
        """The dead start too, since `on_destroy` may undo what `start` does."""
        starters = self.builder.attachments_to_start()
        if any(each.blueprint.start for each in starters):
            self.builder.place(is_final=False)
        for attachment in _in_turn(starters):
            self.builder.run_again(attachment.start_now)

    def _remove_the_unlisted(self) -> None:
        """Each removal, and each coroutine's `finally`, runs code that may begin or spawn more."""
        self._work.cancel_fresh_work()
        for rounds_left in reversed(range(_MOST_ROUNDS)):
            self._deliver_posts()
            self.builder.switch_off()
            self._deliver_posts()
            has_cancelled = self._work.cancel_fresh_work()
            has_removed = self._clearing.remove_unlisted(self.builder, may_start=rounds_left > 3)
            if not (has_cancelled or has_removed):
                return
        self.errors.append(SaveError("Hooks keep spawning while their nodes are removed."))

    def _note_the_ids(self, old: Selection) -> None:
        ledger, game = ledger_of(self._scene), self._game
        heads = {saved_id: head for saved_id, head in self.builder.finder.heads.items() if head}
        if game.scene is not None:
            ledger.note_game_load(heads)
        else:
            room = heads.get(game.room or "")
            ledger.note_room_load(self._digest, heads, room, old.room, self._state.names)

    def _revive_references(self, unpacker: SceneUnpacker) -> None:
        """What attributes hold of a room that has come back is now what the load has built."""
        ledger, finder = ledger_of(self._scene), self.builder.finder
        ledger.stored = unpacker.stored | ({} if self._game.scene else ledger.stored)

        def revived(value: object) -> object:
            if (reference := ledger.stored.get(id(value))) is None:
                return value
            saved_id = head_of(node_name_in(reference.name))
            if not finder.has_the_kind(saved_id, reference.kind):
                return value
            with suppress(CodecError):  # a patch has taken its class away
                return unpacker.find_living(reference.name) or value
            return value

        if ledger.stored and self._game.scene is None:
            swap_references(self._state.all_attachments(), revived)

    def _set_the_clock(self) -> None:
        if (saved := self._game.scene) is not None:
            record = ClockRecord(saved.time, saved.since_fixed_step, saved.since_update)
            self._state.restore_clock(record)

    def _set_random(self) -> None:
        if self._game.scene is not None:
            random.setstate(random_state(self._game.scene))

    def let_go(self) -> None:
        """Break its cycles before the collector is back, which would have to look at it all."""
        for part in (self.builder.finder, self.builder.scenery, self.builder, self):
            vars(part).clear()


def _in_turn(attachments: list[Attachment]) -> list[Attachment]:
    living = [each for each in attachments if each.component is not None]
    return sorted(living, key=attrgetter("component.update_priority", "age"))
