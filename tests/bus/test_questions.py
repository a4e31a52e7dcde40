import pytest

from dxmessaging import ANY, AnswerError, MessageBus, MessageRegistrationToken, Redirect
from dxmessaging.diagnostics import trace
from tests.messages import Price


@pytest.mark.parametrize("answer", [0, False, "", 5])
def test_anything_but_none_is_an_answer(token, answer):
    token.register(Price, lambda: answer, target="shop")
    for _ in range(4):
        assert Price().ask("shop") is answer
        assert Price().ask_all("shop") == [answer]


def test_none_is_no_answer(token):
    token.register(Price, lambda: None, target="shop")
    for _ in range(4):
        assert Price().ask("shop", default=3) == 3
        assert Price().ask_all("shop") == []
        with pytest.raises(AnswerError, match=r"(?s)Nobody answered.*default=.*it returned None"):
            Price().ask("shop")


def test_several_answers_are_named_even_with_a_default(token):
    def smith():
        return 1

    def baker():
        return 2

    token.register(Price, baker, target=ANY)
    token.register(Price, smith, target="shop")
    token.register(Price, lambda: None, target="shop")
    for _ in range(4):
        assert Price().ask_all("shop") == [1, 2]
        with pytest.raises(AnswerError, match=r"(?s)2 answers.*smith: 1.*baker: 2"):
            Price().ask("shop", default=0)


def test_no_answer_gives_the_reasons(token):
    token.register(Price, lambda: 1, target="shop")
    token.disable()
    MessageRegistrationToken(other := MessageBus()).register(Price, lambda: 2, target="shop")
    with pytest.raises(AnswerError, match=r"(?s)token is disabled.*on another bus"):
        Price().ask("shop")
    assert Price().ask("shop", bus=other) == 2


def test_interceptors_work_and_only_handlers_answer(token, log):
    verdicts = [Price("axe"), Redirect("inn"), False, False, False]
    token.register_interceptor(Price, lambda: verdicts.pop(0), target="shop")
    token.register(Price, lambda price, at: f"{price.item} at {at}", target=ANY)
    token.register_post_processor(Price, lambda: log.append("after") or 1, target=ANY)
    token.register_global_accept_all(lambda: 2)
    assert [Price().ask("shop") for _ in range(2)] == ["axe at shop", "bread at inn"]
    assert Price().ask("shop", default=None) is None
    assert Price().ask_all("shop") == []
    with pytest.raises(AnswerError, match="cancelled by an interceptor"):
        Price().ask("shop")
    assert log == ["after"] * 2


def test_an_error_reaches_the_asker_with_a_note(token):
    token.register(Price, lambda: {}["x"], target="shop")
    for ask in (Price().ask, Price().ask_all) * 3:
        with pytest.raises(KeyError) as raised:
            ask("shop")
        assert "Price" in raised.value.__notes__[0]


def test_a_question_cannot_lose_its_answer(bus, token):
    async def later():
        return 1

    token.register(Price, lambda: 1, target="shop")
    for _ in range(4):
        Price().ask("shop")
        for send in (lambda: Price().emit_at("shop"), lambda: bus.post(Price(), target="shop")):
            with pytest.raises(TypeError, match=r"write \.ask\(target\)"):
                send()
    with pytest.raises(TypeError, match="async"):
        token.register(Price, later, target="shop")
    with pytest.raises(TypeError, match="MessageBus"):
        Price().ask("shop", bus=3)


def test_a_trace_shows_the_answer(token):
    token.register(Price, lambda: 12, target="shop")
    with trace() as recording:
        Price().ask("shop")
    assert "answered 12" in str(recording)
    assert recording.roots[0].sender == "test_a_trace_shows_the_answer"
