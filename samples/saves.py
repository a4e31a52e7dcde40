"""Quick save and quick load, for any game whose world is spawned."""

from dataclasses import dataclass
from pathlib import Path

from panda3d.core import Filename

from panda_bridge import MessageAwareComponent, SaveError, load_game, save_game

from .overlay import label

FOLDER = Path(Filename.get_user_appdata_directory().to_os_specific(), "dxmessaging-samples")


@dataclass
class QuickSave(MessageAwareComponent):
    name: str
    runs_while_paused = True

    def awake(self) -> None:
        self.notice = label(self.node, "", 0, 0.7, 0.07, centred=True)
        self.accept("f5", self.use, True)
        self.accept("f9", self.use, False)

    async def use(self, saves: bool) -> None:
        try:
            (save_game if saves else load_game)(self.scene, FOLDER / f"{self.name}.save")
            self.notice.text = "Saved" if saves else "Loaded"
        except SaveError as error:
            print(error)
            self.notice.text = "Could not save" if saves else "There is no save to load"
        await self.sleep(1.5)
        self.notice.text = ""
