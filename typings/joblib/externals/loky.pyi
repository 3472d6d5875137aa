from collections.abc import Callable, Mapping
from concurrent.futures import Executor

class ProcessPoolExecutor(Executor):
    def __init__(
        self,
        max_workers: int,
        *,
        initializer: Callable[..., object],
        initargs: tuple[object, ...],
        env: Mapping[str, str],
    ) -> None: ...
    def shutdown(self, wait: bool = ..., kill_workers: bool = ...) -> None: ...  # type: ignore[override]
