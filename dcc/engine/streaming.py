"""One function over a stream of independent parts, on threads or a cluster, with only a few under way at once."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from itertools import chain, islice
from typing import Any, TypeVar

from dcc._utils.limits import available_threads
from dcc.engine import workers
from dcc.engine.blas import one_blas_thread
from dcc.engine.session import chosen_client

T = TypeVar("T")
_PARTS_PER_THREAD = 2


def streamed(function: Callable[[Any, Any], T], shared: Any, parts: Iterable[Any], client: Any) -> Iterator[T]:
    """`function(shared, part)` of each part, in order. Workers need no storage: the parts are sent to them."""
    parts = iter(parts)
    first = list(islice(parts, 2))
    if client is None and len(first) < 2:
        yield from (_run(function, shared, part) for part in first)
        return
    submit: Callable[[Any], Any]
    with ExitStack() as stack:
        if client is None:
            n_threads = available_threads()
            pool: Any = stack.enter_context(ThreadPoolExecutor(n_threads))
            submit = partial(pool.submit, _run, function, shared)
        else:
            from dcc.engine.cluster import submitter

            stack.enter_context(workers.scheduler_errors(chosen_client(client, None)))
            n_threads = sum(workers.wait_for_any(client).values())
            workers.check_versions(client)
            submit = submitter(client, partial(_run, function), shared)
        pending: deque[Any] = deque()
        for part in chain(first, parts):
            pending.append(submit(part))
            if len(pending) > _PARTS_PER_THREAD * n_threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def _run(function: Callable[[Any, Any], T], shared: Any, part: Any) -> T:
    with one_blas_thread():
        return function(shared, part)
