"""Serve adaptive tests over HTTP: `python adaptive_service.py model.json [PORT]`.

The service keeps nothing. A client posts {} to start, and then the last reply's "state" with its
"item" and an "answer" of 1 or 0. Whoever can change the state can change the result, so a real
service takes it from its own backend, not from the learner's browser.
"""

import json
import secrets
import socket
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import itajax

MOST_BYTES = 100_000


def reply_to(model, request: dict) -> dict:
    if not isinstance(request, dict):
        raise ValueError("The request must be a JSON object.")
    if request:
        if request["state"] is None:
            raise ValueError("The request lacks 'state'.")
        test = model.adaptive_test(state=request["state"])
        test.answer(request["item"], request["answer"])
    else:
        test = model.adaptive_test(seed=secrets.randbelow(2**31))
    reply = {"state": test.state, "done": test.done, "item": test.next_item()}
    if test.done:
        chances = test.scores.known[0].round(3).tolist()
        mastery = dict(zip(model.skills or model.items, chances, strict=True))
        reply |= {"mastery": mastery, "learn_next": test.scores.learn_next[0]}
    return reply


class Server(ThreadingHTTPServer):
    request_queue_size = socket.SOMAXCONN  # The default of 5 drops a class that starts together.


def server_for(model, port: int = 0) -> ThreadingHTTPServer:
    model.warm_up()

    class Handler(BaseHTTPRequestHandler):
        timeout = 10

        def do_POST(self) -> None:
            try:
                if not 0 <= (size := int(self.headers.get("Content-Length", 0))) <= MOST_BYTES:
                    raise ValueError("The request is too large.")
                status, reply = 200, reply_to(model, json.loads(self.rfile.read(size)))
            except KeyError as error:
                status, reply = 400, {"error": f"The request lacks {error}."}
            except RecursionError:
                status, reply = 400, {"error": "The request is nested too deeply."}
            except (ValueError, TypeError) as error:  # An InputError is a ValueError.
                status, reply = 400, {"error": str(error)}
            body = json.dumps(reply).encode()
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    return Server(("127.0.0.1", port), Handler)


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    with server_for(itajax.load_model(sys.argv[1]), *map(int, sys.argv[2:])) as server:
        print(f"Listening on http://127.0.0.1:{server.server_port}", flush=True)
        server.serve_forever()
