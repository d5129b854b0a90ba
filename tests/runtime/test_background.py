import threading

import pytest

from pyaan.runtime.background import Background


@pytest.mark.parametrize("threads", [1, 2])
def test_calls_run_in_order_and_end_with_the_block(threads):
    done = []
    with Background(threads) as background:
        for number in range(20):
            background.start(lambda number=number: done.append((number, threading.current_thread())))
    assert [number for number, _ in done] == list(range(20))
    assert {thread is threading.main_thread() for _, thread in done} == {threads == 1}


@pytest.mark.parametrize("later_calls", [0, 1])
@pytest.mark.parametrize("threads", [1, 2])
def test_an_error_reaches_the_caller_and_nothing_runs_after_it(threads, later_calls):
    done = []
    with pytest.raises(ZeroDivisionError), Background(threads) as background:
        background.start(lambda: 1 / 0)
        for _ in range(later_calls):
            background.start(lambda: done.append(1))
    assert not done
