"""Running the editor on this machine until Ctrl-C."""

import errno
import secrets
import socket
import threading
import webbrowser
from collections.abc import Callable, Generator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from types import FrameType

import uvicorn

from mstrack.annotation.project import Project
from mstrack.ui.editor.api import create_app
from mstrack.ui.editor.downloads import DownloadStore
from mstrack.ui.editor.filler import BackgroundFiller
from mstrack.ui.editor.guard import LOOPBACK, AccessGuard
from mstrack.ui.editor.jpeg_cache import JpegCache

SHUTDOWN_TIMEOUT = 3  # seconds that an active download may delay the exit


class EditorServer(uvicorn.Server):
    """A server that already listens at `url`, and handles requests while `serve_forever` runs."""

    def __init__(self, app: AccessGuard, listener: socket.socket, stop: threading.Event) -> None:
        config = uvicorn.Config(
            app,
            lifespan="off",
            ws="none",
            log_config=None,
            log_level="warning",
            timeout_graceful_shutdown=SHUTDOWN_TIMEOUT,
        )
        super().__init__(config)
        origin = f"http://{LOOPBACK}:{listener.getsockname()[1]}"
        self.url, self.one_time_url = f"{origin}/{app.token}/", f"{origin}/{app.one_time_token}"
        self._listener, self._stop = listener, stop

    def serve_forever(self) -> None:
        self.run([self._listener])

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        self._stop.set()  # otherwise the server would wait for an export to finish
        super().handle_exit(sig, frame)


def serve(project: Project, *, port: int = 0, browser: bool = True, announce: Callable[[str], None] = print) -> None:
    """Edit `project` in a browser until Ctrl-C. Port 0 is any free one; `announce` is given the page's URL."""
    with suppress(KeyboardInterrupt), open_editor(project, port) as editor:
        announce(editor.url)
        if browser:  # on a thread, since some browsers do not return until they are closed
            threading.Thread(target=webbrowser.open, args=[editor.one_time_url], daemon=True).start()
        editor.serve_forever()


@contextmanager
def open_editor(project: Project, port: int = 0) -> Generator[EditorServer]:
    """Yield a server. Its socket, decoder, fill thread and download directory are released on exit."""
    stop = threading.Event()
    with (
        _create_listener(port) as listener,
        closing(JpegCache(project.video)) as jpeg_cache,
        TemporaryDirectory(prefix="mstrack-") as download_directory,
        closing(BackgroundFiller(project, stop)) as filler,
    ):
        app = create_app(project, jpeg_cache, filler, DownloadStore(project, Path(download_directory), stop))
        yield EditorServer(AccessGuard(app, secrets.token_urlsafe(24)), listener, stop)


def _create_listener(port: int) -> socket.socket:
    if not 0 <= port <= 65535:
        raise ValueError(f"port must be from 0 to 65535, got {port}. 0 selects any free port")
    try:
        listener = socket.create_server((LOOPBACK, port))
    except OSError as error:
        cause = "is in use" if error.errno == errno.EADDRINUSE else f"cannot be opened ({error.strerror})"
        raise ValueError(f"port {port} {cause}: choose another, or 0 for any free one") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # otherwise small responses wait 40 ms for an ACK
    return listener
