import pytest

from panda_bridge import Inspector


@pytest.fixture
def screen(scene, step):
    """The text that the inspector shows, once it has caught up."""

    def screen():
        step(25)
        texts = [path.node().text for path in scene.base.aspect2d.find_all_matches("**/+TextNode")]
        return [text for text in texts if text]

    return screen


@pytest.fixture
def click(scene, screen, dx_input):
    def click(text, button="mouse1"):
        screen()
        labels = scene.base.aspect2d.find_all_matches("**/+TextNode;-h")
        dx_input.click(next(p for p in labels if p.node().text.startswith(text)), button)

    return click


@pytest.fixture
def type_in(scene, click, dx_input):
    def type_in(text, into="Filter", last="enter"):
        click(into)
        for character in text:
            scene.base.win.get_input_device(0).keystroke(ord(character))
        dx_input.tap(last)

    return type_in


@pytest.fixture
def inspector(scene):
    inspector = Inspector(scene)
    scene.base.messenger.send("f1")
    return inspector
