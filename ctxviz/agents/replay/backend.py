"""Where a replay keeps its records."""

from pathlib import Path

from deepagents.backends.protocol import FileDownloadResponse

from ctxviz.agents.safe_backend import SafeBackend


class ReplayBackend(SafeBackend):
    """deepagents adds a section by reading the whole history and writing it again, so a long run takes
    quadratic time. Shown an empty history, it writes the new section alone."""

    def download_files(self, paths: list[str]) -> list[FileDownloadResponse]:
        download = super().download_files
        return [
            FileDownloadResponse(path, b"")
            if (target := self.locate(path)) and self._is_history(target)
            else download([path])[0]
            for path in paths
        ]

    def _grow(self, history: Path, section: bytes) -> None:
        # Nobody reads a replay before it is finished, so the write need not be atomic.
        history.parent.mkdir(parents=True, exist_ok=True)
        with history.open("ab") as file:
            file.write(section)
