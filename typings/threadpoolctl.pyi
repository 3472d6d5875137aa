from contextlib import AbstractContextManager

class ThreadpoolController:
    def limit(self, *, limits: int) -> AbstractContextManager[object]: ...
