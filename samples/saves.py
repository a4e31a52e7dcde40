"""Quick save and quick load, for any game whose world is spawned."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from panda3d.core import Filename

from dxmessaging import UntargetedMessage
from panda_bridge import MessageAwareComponent, SaveError, load_game, read_summary, save_game

from .overlay import label

FOLDER = Path(Filename.get_user_appdata_directory().to_os_specific(), "dxmessaging-samples")


class Saved(UntargetedMessage):
    pass


@dataclass
class QuickSave(MessageAwareComponent):
    name: str
    summarise: Callable[[], str]  # says how far the game has come
    runs_while_paused = True

    def awake(self) -> None:
        self.file = FOLDER / f"{self.name}.save"
        self.notice = label(self.node, "", 0, 0.7, 0.07, centred=True)
        self.fading = self.call_later(0, self.notice.clear_text)
        self.accept("f5", self.save)
        self.accept("f9", self.load)

    def contents(self) -> str:
        """What is in the slot, read without loading it."""
        try:
            return f"Saved game: {read_summary(self.file) or 'no summary'}"
        except SaveError:
            return "There is no saved game"

    def save(self) -> None:
        try:
            save_game(self.scene, self.file, summary=self.summarise())
        except SaveError as error:
            print(error)
            self.show("Could not save")
        else:
            self.show(self.contents())
            self.emit(Saved())

    def load(self) -> None:
        try:
            load_game(self.scene, self.file)
        except SaveError as error:
            print(error)
            self.show("Could not load a saved game")
        else:
            self.show("Loaded")

    def show(self, text: str) -> None:
        self.notice.text = text
        self.fading.cancel()
        self.fading = self.call_later(1.5, self.notice.clear_text)
