"""Has vLLM's paths for health, sleep and metrics, and no model. It notes each event in ./events."""

import os
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

SLEEPS = os.environ.get("VLLM_SERVER_DEV_MODE") == "1" and "--enable-sleep-mode" in sys.argv


def note(event: str) -> None:
    with open("events", "a") as events:
        print(event, file=events)


class Handler(BaseHTTPRequestHandler):
    def answer(self, is_known: bool, body: str = "") -> None:
        self.send_response(200 if is_known else 404)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body.encode())

    def do_GET(self) -> None:
        running = float(os.path.exists("busy"))
        self.answer(
            self.path in ("/health", "/metrics", "/v1/models"),
            f'vllm:num_requests_running{{engine="0",model_name="model"}} {running}\n',
        )

    def do_POST(self) -> None:
        note(self.path)
        self.answer(SLEEPS and self.path in ("/sleep?level=1", "/wake_up"))


if __name__ == "__main__":
    note("start")
    port = int(sys.argv[sys.argv.index("--port") + 1])
    ThreadingHTTPServer(("127.0.0.1", port), Handler).serve_forever()
