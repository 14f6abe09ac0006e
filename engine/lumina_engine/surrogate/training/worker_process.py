"""The process that `FineTuning` starts."""

import os
import pickle
from threading import Thread

from lumina_engine.errors import InputError
from lumina_engine.processes import private_stdin
from lumina_engine.surrogate.training.events import Failed, Progress
from lumina_engine.surrogate.training.job import send


def main() -> None:
    parent = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # so that no library's printing reaches the pipe
    orders = private_stdin()
    job = pickle.load(orders)

    def end_with_parent() -> None:
        os.read(orders.fileno(), 1)
        os._exit(0)

    Thread(target=end_with_parent, daemon=True).start()
    if hasattr(os, "nice"):
        os.nice(2)  # screening and the screen itself come first
    send(Progress("Starting", 0.0, 0), parent)
    from lumina_engine.surrogate.training.finetune import finetune

    try:
        for event in finetune(job):
            send(event, parent)
    except InputError as error:
        send(Failed(str(error), bad_input=True), parent)


if __name__ == "__main__":
    main()
