"""`play_sound`, judged by what OpenAL says of the sound. test_sounds.py runs these."""

import io
import wave

import pytest
from panda3d.core import AudioSound, ConfigVariableString, Filename

from dxmessaging import UntargetedMessage
from panda_bridge import MessageAwareComponent, SaveError, load_game, save_game
from panda_bridge.extension import work_of
from panda_bridge.replay import record
from pytest_dxmessaging import MessageRecorder, ReplayFixture
from tests.replay.conftest import new_game

SECONDS = 20  # far longer than a test, so that only the library can have stopped the sound


class Rang(UntargetedMessage):
    pass


@pytest.fixture(scope="module")
def bell_file(tmp_path_factory):
    file = tmp_path_factory.mktemp("sounds") / "bell.wav"
    with wave.open(str(file), "wb") as sound:
        sound.setparams((1, 2, 8000, 0, "NONE", ""))
        sound.writeframes(bytes(2 * 8000 * SECONDS))
    return Filename.from_os_specific(str(file))


@pytest.fixture(autouse=True)
def openal():
    ConfigVariableString("audio-library-name").set_value("p3openal_audio")


@pytest.fixture
def load(scene, bell_file):
    return lambda: scene.base.loader.load_sfx(bell_file)


def is_playing(sound):
    return sound.status() == AudioSound.PLAYING


class Bell(MessageAwareComponent):
    def __init__(self, sound):
        self.sound = sound

    def awake(self):
        self.accept("space", self.ring)

    async def ring(self):
        await self.play_sound(self.sound)
        self.emit(Rang())


@pytest.mark.parametrize("loop", [False, True])
@pytest.mark.parametrize("how", ["pause", "stash", "disable"])
def test_it_waits_and_goes_on_from_its_time(scene, worker, step, load, how, loop):
    def switch(is_on):
        if how == "pause":
            scene.paused = not is_on
        elif how == "stash":
            worker.node.unstash() if is_on else worker.node.stash()
        else:
            worker.enabled = is_on

    (sound := load()).set_volume(0.25)
    playing = worker.play_sound(sound, loop)
    step(10, dt=0.5)
    assert is_playing(sound) and sound.get_loop() == loop
    assert work_of(worker) == ["play_sound bell.wav, 15.00 s left"]
    switch(False)
    step(100, dt=0.5)
    assert not is_playing(sound) and not playing.done
    switch(True)
    step(dt=0.5)
    assert is_playing(sound) and sound.get_time() == pytest.approx(5.5, abs=0.45)
    assert sound.get_volume() == 0.25
    step(35, dt=0.5)
    assert is_playing(sound) == loop and playing.done != loop
    assert not loop or sound.get_time() > 5  # A lap does not start the sound again.
    worker.node.remove_node()
    assert not is_playing(sound) and playing.done


@pytest.mark.parametrize(("rate", "seconds"), [(1, 20), (2, 10), (0.5, 40)])
def test_it_is_awaited_for_as_long_as_it_lasts(scene, make, step, load, dx_messages, rate, seconds):
    scene.attach(make("bell"), bell := Bell(load()))
    bell.sound.set_play_rate(rate)
    scene.base.messenger.send("space")
    step(seconds - 1, dt=1)
    assert is_playing(bell.sound) and not dx_messages.of(Rang)
    step(dt=1)
    assert not is_playing(bell.sound) and dx_messages.of(Rang)


@pytest.mark.parametrize("is_cancelled", [False, True])
def test_an_earlier_play_does_not_cut_a_later_one_off(worker, step, load, is_cancelled):
    first = worker.play_sound(sound := load())
    step(15, dt=1)
    second = worker.play_sound(sound)
    step(dt=1)
    first.cancel() if is_cancelled else step(5, dt=1)
    assert first.done and is_playing(sound)
    second.cancel()
    assert not is_playing(sound)


def test_a_sound_that_one_frame_passes_over_is_still_heard(worker, step, load):
    playing = worker.play_sound(sound := load())
    step(dt=SECONDS + 1)
    assert playing.done and is_playing(sound)


@pytest.mark.parametrize("is_paused", [False, True])
def test_a_load_goes_on_from_its_time(scene, render, step, load, dx_messages, is_paused):
    scene.kinds["bell"] = lambda: scene.attach(render.attach_new_node("bell"), Bell(load()))
    scene.spawn("bell")
    old = scene.component(Bell)
    scene.base.messenger.send("space")
    step(8, dt=1)
    scene.paused = is_paused
    save_game(scene, file := io.BytesIO())
    step(3, dt=1)
    load_game(scene, io.BytesIO(file.getvalue()))
    scene.paused = False
    step(dt=1)
    new = scene.component(Bell)
    assert not is_playing(old.sound) and is_playing(new.sound)
    assert new.sound.get_time() == pytest.approx(9, abs=0.9)
    assert work_of(new)[-1] == "play_sound bell.wav, 11.00 s left"
    step(10, dt=1)
    assert not dx_messages.of(Rang)
    step(dt=1)
    assert dx_messages.of(Rang)


def test_a_save_names_a_sound_that_no_attribute_holds(scene, render, step, load):
    scene.kinds["bell"] = lambda: scene.attach(render.attach_new_node("bell"), Bell(None))
    scene.spawn("bell")
    scene.component(Bell).play_sound(load())
    step()
    with pytest.raises(SaveError, match=r"(?s)sound_cases.py.*AudioSound.*attribute"):
        save_game(scene, io.BytesIO())


def test_with_no_audio_device_a_sound_ends_at_once_and_a_loop_lasts(scene, worker, step):
    sound = scene.base.musicManager.get_null_sound()
    hum, bang = worker.play_sound(sound, loop=True), worker.play_sound(sound)
    step()
    assert bang.done
    step(50)
    assert not hum.done


def test_a_replay_with_no_audio_waits_as_long_as_the_recording_did(bell_file, tmp_path):
    with new_game() as (scene, hands), record(file := tmp_path / "a.replay"):
        (sound := scene.base.loader.load_sfx(bell_file)).set_play_rate(50)
        scene.attach(scene.base.render.attach_new_node("bell"), Bell(sound))
        for key in ("space", *"a" * 15):
            hands.tap(key)
    with new_game() as (scene, _):
        heard = MessageRecorder(scene.bus)
        bell = Bell(scene.base.musicManager.get_null_sound())
        node = scene.base.render.attach_new_node
        ReplayFixture(tmp_path)(file, build=lambda: scene.attach(node("bell"), bell))
        assert bell.sound.length() == 0 and len(heard.of(Rang)) == 1


def test_a_file_name_is_refused(worker):
    with pytest.raises(TypeError, match="load_sfx"):
        worker.play_sound("bang.ogg")
    assert work_of(worker) == []
