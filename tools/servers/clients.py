"""clients.py URL MODEL [URL MODEL...]: four clients that ask until TERM, half of them streaming.

Prints the seconds that each answer took. An error or a short answer goes to stderr and ends the run.
"""

import os
import signal
import sys
import threading
import time
import traceback

import openai

CLIENTS, WORDS = 4, 24


def ask(client: openai.OpenAI, model: str, stream: bool) -> str:
    reply = client.chat.completions.create(
        model=model, messages=[{"role": "user", "content": "hello"}], max_tokens=WORDS, stream=stream
    )
    if stream:
        return "".join(choice.delta.content or "" for chunk in reply for choice in chunk.choices)
    return str(reply.choices[0].message.content)


def keep_asking(url: str, model: str, stream: bool, stop: threading.Event) -> None:
    try:
        client = openai.OpenAI(base_url=url, api_key="none", max_retries=0, timeout=60)
        while not stop.wait(0.02):
            began = time.monotonic()
            answer = ask(client, model, stream)
            if len(answer.split()) != WORDS:
                raise ValueError(f"a short answer from {model}: {answer!r}")
            os.write(1, b"%.2f\n" % (time.monotonic() - began))
    except Exception:
        traceback.print_exc()
        os._exit(1)


def main(words: list[str]) -> None:
    targets = list(zip(words[::2], words[1::2]))
    stop = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: stop.set())
    threads = [
        threading.Thread(
            target=keep_asking, args=(*targets[index // 2 % len(targets)], index % 2 == 0, stop)
        )
        for index in range(CLIENTS)
    ]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()


if __name__ == "__main__":
    main(sys.argv[1:])
